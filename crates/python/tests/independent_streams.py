"""The building blocks and the encodings of docs/format.md, for independent_decoder.py."""

import struct
from itertools import accumulate, pairwise

import pyarrow as pa
import zstandard

ENCODINGS = [
    *("plain", "packed", "dictionary", "alp", "split", "fsst", "onpair", "lz4", "zstd", "pco"),
    *("entropy", "mapped", "residual", "large-dictionary", "shared-entries", "tokens"),
    "zstd-dictionary",
]
MODEL_KINDS = {
    "dictionary": ("dictionary", "large-dictionary", "mapped"),
    "mapped": ("mapped",),
    "fsst": ("fsst",),
    "onpair": ("onpair",),
    "tokens": ("tokens",),
    "zstd": ("zstd",),
    "zstd-dictionary": ("zstd-dictionary",),
}


def number(data, signed=False):
    return int.from_bytes(data, "little", signed=signed)


def unzigzag(value):
    return (value >> 1) ^ -(value & 1)


def cut(items, lengths):
    assert sum(lengths) == len(items)
    return [items[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def raw(values, width):
    return [(value % 256**width).to_bytes(width, "little") for value in values]


def wrapped(value):
    """The low 64 bits, as a signed integer."""
    return (value + 2**63) % 2**64 - 2**63


def rounded(value):
    return round(value) if abs(value) < 3 * 2**49 else 0


def unzstd(frame, length, history=None):
    history = history and zstandard.ZstdCompressionDict(history, zstandard.DICT_TYPE_RAWCONTENT)
    data = zstandard.ZstdDecompressor(history).decompressobj().decompress(frame)
    assert len(data) == length
    return data


class Stream:
    """The building blocks and the encodings. `met` collects the names of those that occur."""

    def __init__(self, data, met=None):
        self.data, self.at, self.met = data, 0, met
        self.codes = None

    def left(self):
        return len(self.data) - self.at

    def take(self, length):
        assert length <= self.left()
        self.at += length
        return self.data[self.at - length : self.at]

    def sized(self):
        return Stream(self.take(self.varint()), self.met)

    def byte(self):
        return self.take(1)[0]

    def flagged(self):
        return divmod(self.byte(), 0x80)

    def varint(self):
        more, low = self.flagged()
        return low | self.varint() << 7 if more else low

    def packed(self, count, width):
        bits = number(self.take((count * width + 7) // 8))
        return [bits >> place * width & (1 << width) - 1 for place in range(count)]

    def flat(self, count):
        return self.packed(count, self.byte())

    def places(self):
        return self.flat(self.varint())

    def bits(self, count):
        layout = self.byte()
        self.met.add(f"bits {layout}")
        if layout < 2:
            return [layout == 0] * count
        if layout == 2:
            return self.packed(count, 1)
        places = set(self.places())
        listed = [place in places for place in range(count)]
        if layout == 5:
            return list(accumulate(listed, lambda bit, flip: bit != flip, initial=True))[1:]
        return [bit == {3: False, 4: True}[layout] for bit in listed]

    def blocks(self, count):
        sizes = [min(256, count - start) for start in range(0, count, 256)]
        widths, bases = self.take(len(sizes)), self.flat(len(sizes))
        patches = [[] for _ in sizes]
        if total := self.varint():
            self.met.add("patches")
            counts, places, highs = self.take(len(sizes)), self.take(total), self.flat(total)
            patches = cut(list(zip(places, highs, strict=True)), counts)
        blocks = []
        for size, width, base, patched in zip(sizes, widths, bases, patches, strict=True):
            blocks.append([base + low for low in self.packed(size, width)])
            for place, high in patched:
                blocks[-1][place] += unzigzag(high) << width
        return blocks

    def mask(self, count, depth=0):
        assert depth <= 4
        self.met.add(f"mask {depth}")
        stored = self.varint()
        if stored == 0:
            return self.packed(count, 1)
        kept = iter(self.take(stored - 1))
        is_stored = self.mask((count + 7) // 8, depth + 1)
        assert sum(is_stored) == stored - 1
        return Stream(bytes(next(kept) if bit else 0 for bit in is_stored)).packed(count, 1)

    def nested(self, count, depth, may_be_wide=False):
        assert depth < 48
        stream = self.sized()
        assert may_be_wide or stream.data[0] < 0x80
        values = stream.integers(count, depth + 1)
        assert not stream.left()
        return values

    def merged(self, count, depth, wide):
        ones = self.varint()
        mask = self.mask(count)
        assert sum(mask) == ones
        sides = [iter(self.nested(size, depth, wide)) for size in (count - ones, ones)]
        return [next(sides[bit]) for bit in mask]

    def masked_runs(self, count, depth):
        runs = self.varint()
        ends = self.mask(count)[:-1]
        assert sum(ends) == runs - 1
        values = self.nested(runs, depth)
        return [values[run] for run in accumulate(ends, initial=0)]

    def repeats(self, count):
        stream = self.sized()
        size = stream.byte()
        assert 1 <= size <= 4
        data = unzstd(stream.take(stream.left()), count * size)
        return [number(value) for value in cut(data, [size] * count)]

    def integers(self, count, depth=0):
        wide, layout = self.flagged()
        self.met.update([f"integers {layout}", f"words {32 << wide}"])
        assert not wide or layout <= 4 or layout in (6, 8)
        self.met.update(["entropy"] * (layout >= 5) + ["zstd"] * (layout == 9))
        values = []
        if layout == 0:
            values = [self.varint()] * count
        elif layout == 1:
            values = [value for block in self.blocks(count) for value in block]
        elif layout in (2, 8):
            least, firsts = unzigzag(self.varint()), self.flat((count + 255) // 256)
            if layout == 2:
                blocks = self.blocks(count)
            else:
                deltas = self.nested(count, depth)
                blocks = [deltas[start : start + 256] for start in range(0, count, 256)]
            for first, block in zip(firsts, blocks, strict=True):
                values += accumulate((least + delta for delta in block[1:]), initial=first)
        elif layout == 5:
            base = self.varint()
            values = [base + value for value in self.flat(count)]
        elif layout == 6:
            values = self.merged(count, depth, wide)
            self.met.update(["wide split"] * wide)
        elif layout == 7:
            values = self.masked_runs(count, depth)
        elif layout == 9:
            values = self.repeats(count)
        else:
            assert layout == 3
            ends = self.places()
            for end, value in zip(ends, self.integers(len(ends)), strict=True):
                values += [value] * (end - len(values))
        return [value % (1 << (32 << wide)) for value in values]

    def scaled(self, count, width, predictions=None):
        def constant():
            negative, length = self.flagged()
            return number(self.take(length)) - (negative << 8 * length)

        base, factor = constant(), constant()
        pairs = zip(self.integers(count), predictions or [0] * count, strict=True)
        return raw((base + factor * value + prediction for value, prediction in pairs), width)

    def alp(self, count, width, predictions=None):
        multiply, exponent = self.flagged()
        assert not (multiply and predictions)
        exceptions = {place: self.take(width) for place in self.places()}
        self.met.update(["alp exceptions"] * bool(exceptions) + ["alp multiplied"] * multiply)
        scale, values = float(10**exponent), []
        for place, digits in enumerate(self.scaled(count, 8, predictions)):
            digits = number(digits, signed=True)
            value = digits * (1 / scale) if multiply else digits / scale
            values.append(exceptions.get(place) or struct.pack({4: "<f", 8: "<d"}[width], value))
        return values

    def split(self, count, width):
        mantissa = {2: 10, 4: 23, 8: 52}[width]
        sign = 8 * width - 1
        zeros, items, values = self.byte(), self.flat(count), []
        for item, inverted in zip(items, self.integers(count), strict=True):
            negative, fraction = divmod(item << zeros, 1 << mantissa)
            exponent = (1 << sign - mantissa) - 1 - inverted
            values.append(negative << sign | exponent << mantissa | fraction)
        return raw(values, width)

    def fsst(self, count, model):
        symbols = [model.take(length) for length in model.take(model.byte())]
        values = []
        for length in self.integers(count):
            codes = iter(self.take(length))
            values.append(b"".join(bytes([next(codes)]) if c == 255 else symbols[c] for c in codes))
        return values

    def onpair(self, count, model):
        counts = [model.varint() for _ in range(16)]
        symbols = [model.take(size + 1) for size in range(16) for _ in range(counts[size])]
        lengths, codes = self.integers(count), self.flat(self.varint())
        return [b"".join(value) for value in cut([symbols[code] for code in codes], lengths)]

    def tokens(self, count, model):
        symbols = [model.take(length) for length in model.integers(model.varint())]
        assert len(symbols) <= 65536 and all(len(symbol) <= 32 for symbol in symbols)
        lengths = self.integers(count)
        codes = self.integers(self.varint())
        return [b"".join(value) for value in cut([symbols[code] for code in codes], lengths)]

    def coded(self, count, width, model, predictions):
        """A dictionary chunk, or with predictions a mapped one."""
        kind = ENCODINGS[model.data[0]]
        table = model.flat(model.varint()) if kind == "mapped" else None
        entries = model.values(width) if kind == "dictionary" else []
        while model.left():
            entries += model.sized().values(width)
        assert len(entries) <= 2**19
        self.met.update([f"{kind} model"] + [kind] * (kind == "large-dictionary"))
        self.codes = self.integers(count)
        if predictions is not None:
            pairs = zip(self.codes, predictions, strict=True)
            self.codes = [code - 1 if code else table[position] for code, position in pairs]
        return [entries[code] for code in self.codes]

    def zstd(self, name, length, model):
        history = None
        if name == "zstd-dictionary":
            size = model.varint()
            assert size <= 2**20
            history = unzstd(model.take(model.left()), size)
        elif model:
            history = model.take(model.left())
        return unzstd(self.take(self.left()), length, history)

    def values(self, width, model=None, predictions=None, is_float=False):
        """Each value's bytes. The width is None for strings, and 0 if there is only a count.

        If the leaf has a relation, `predictions` has one for each value.
        """
        count, (opaque, encoding) = self.varint(), self.flagged()
        name = ENCODINGS[encoding]
        outer, self.met = self.met, {name}
        if model and name in MODEL_KINDS:
            model = Stream(model, set())
            assert ENCODINGS[model.byte()] in MODEL_KINDS[name]
        if name in ("dictionary", "mapped"):
            values = self.coded(count, width, model, predictions if name == "mapped" else None)
        elif name in ("fsst", "onpair", "tokens"):
            values = getattr(self, name)(count, model)
        elif name in ("packed", "alp", "split"):
            values = getattr(self, "scaled" if name == "packed" else name)(count, width)
        elif name == "residual":
            values = (self.alp if is_float else self.scaled)(count, width, predictions)
        else:
            lengths = self.integers(count) if width is None else [width] * count
            if name == "plain":
                body = self.take(self.left())
            elif name == "lz4":
                body = self.take(self.left())
                body = pa.Codec("lz4_raw").decompress(body, sum(lengths), asbytes=True)
            else:
                body = self.zstd(name, sum(lengths), model)
            values = cut(body, lengths)
        assert opaque == bool(self.met & {"lz4", "zstd", "zstd-dictionary"})
        outer.update(self.met)
        assert not self.left() and len(values) == count <= 65536
        return values
