"""A reader written from docs/format.md and protos/bifolio.proto alone, to prove them.

It asserts what they promise, and leaves out pco. Dates, times, decimals and intervals come back
as their integers, and a map as a list of structs.
"""

import math
import struct
from collections import defaultdict
from itertools import accumulate, compress, islice, pairwise, repeat

import pyarrow as pa
import zstandard
from xxhash import xxh3_64_intdigest as checksum

MAGIC = b"BFO\x89"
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
FORMS = ["map", "sum", "product"]
NULL, BOOLEAN, FIXED_BINARY, FIXED_LIST, STRUCT = 0, 1, 32, 37, 39
SPARSE_UNION, DENSE_UNION, DICTIONARY, RUN_ENDS = 40, 41, 42, 43
UNSIGNED, TEXT, LISTS = (6, 7, 8, 9, 22), (18, 19, 20), (33, 34, 35, 36, 38)
STRINGS = (15, 16, 17, *TEXT, FIXED_BINARY)
FLOATS = {10: "<e", 11: "<f", 12: "<d"}
WIDTHS = {
    1: (BOOLEAN, 2, 6),
    2: (3, 7, 10),
    4: (4, 8, 11, 13, 21, 25, 28),
    8: (5, 9, 12, 14, 22, 24, 26, 27, 29, DICTIONARY),
    16: (23, 30),
    32: (31,),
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


class Message(defaultdict):
    """A protobuf message, as the list of each field's occurrences."""

    def __init__(self, data):
        super().__init__(list)
        stream = Stream(data)
        while stream.left():
            field, wire = divmod(stream.varint(), 8)
            if wire == 2:
                self[field].append(stream.take(stream.varint()))
            else:
                self[field].append(number(stream.take(8)) if wire == 1 else stream.varint())

    def one(self, field, default=0):
        return self[field][-1] if self[field] else default

    def varints(self, field):
        stream, values = Stream(b"".join(self[field])), []
        while stream.left():
            values.append(stream.varint())
        return values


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


class Field:
    def __init__(self, messages):
        message = Message(next(messages))
        self.name, self.type, self.nullable = message.one(1, b""), message.one(2), message.one(3)
        self.size = next(map(unzigzag, message.varints(6)), 0)
        self.children = [Field(messages) for _ in range(message.one(5))]
        width = next((width for width, types in WIDTHS.items() if self.type in types), 0)
        self.width = None if self.type in STRINGS else width
        self.union = self.type in (SPARSE_UNION, DENSE_UNION) and bool(self.children)
        for child in self.children:
            child.nullable = child.nullable or self.union

    def has_bits(self):
        return self.nullable and not self.union and self.type not in (NULL, RUN_ENDS)

    def below(self):
        return {DICTIONARY: [], RUN_ENDS: self.children[1:]}.get(self.type, self.children)

    def leaves(self, levels=()):
        """Each leaf below, with its levels as pairs of a kind and a parameter."""
        levels += (("nullable", 0),) * self.has_bits()
        levels += (("list", 0),) * (self.type in LISTS)
        levels += (("fixed", self.size),) * (self.type == FIXED_LIST)
        if not self.below():
            yield self, levels
        for position, child in enumerate(self.below()):
            kind = "dense" if self.type == DENSE_UNION else "sparse"
            yield from child.leaves(levels + ((kind, position),) * self.union)

    def value(self, data):
        if self.type in FLOATS:
            return struct.unpack(FLOATS[self.type], data)[0]
        return data if self.width is None else number(data, self.type not in UNSIGNED)

    def for_rows(self, items, null):
        """Spreads an item for each value of a flat leaf over its rows."""
        if not self.tracks:
            return items
        (bits,) = self.tracks
        return [slot[0] if slot else null for slot in cut(items, bits)]

    def integers(self, form, exponent):
        """What a term reads from this leaf for each row."""
        if form == "map":
            items = [None if code is None else code + 1 for code in self.codes]
        elif self.type in FLOATS:
            items = [rounded(value * float(10**exponent)) for value in self.stored]
        else:
            items = [wrapped(value) for value in self.stored]
        return self.for_rows(items, 0)

    def decoded_size(self, levels, counts, values):
        """`counts` has the number of slots of each level, and then that of the values."""
        total, each = 0, max(self.width or 0, 1)
        if self.width is None:
            total, each = sum(map(len, values)), 4 + self.size
        for (kind, parameter), below in reversed(list(zip(levels, counts[1:], strict=True))):
            if kind == "fixed":
                each *= parameter or 1
            elif kind == "list" or (kind == "dense" and parameter):
                total, each = total + each * below, 4
        return total + each * counts[0]

    def check_statistics(self, values, count, nans, low, high):
        others = [
            v for v in map(self.value, values) if self.type not in FLOATS or not math.isnan(v)
        ]
        assert (count, nans) == (len(values), len(values) - len(others))
        if others and self.width != 0:
            assert len(low) <= 128 and len(high) <= 128
            assert self.value(low) <= min(others)
            assert self.value(high) >= (max(others) if self.width else max(others)[: len(high)])

    def assemble(self, depth=0):
        """The value of each slot of this field, once its leaves have their tracks and values."""
        tracks = next(self.leaves())[0].tracks
        inner = depth + len(next(self.leaves())[1])
        if self.below():
            inner -= len(next(self.below()[0].leaves())[1])
        children = [child.assemble(inner) for child in self.below()]
        if not children:
            values = self.values
        elif self.type == STRUCT:
            names = [child.name.decode() for child in self.children]
            values = [dict(zip(names, row, strict=True)) for row in zip(*children, strict=True)]
        elif self.union:
            children = [iter(child) for child in children]
            values = [next(children[position]) for position in tracks[inner - 1]]
        else:
            values = children[0] if self.type == RUN_ENDS else cut(children[0], tracks[inner - 1])
        if not self.has_bits():
            return values
        return [slot[0] if slot else None for slot in cut(values, tracks[depth])]


class File:
    """`columns` has each column's values, and `met` the names of what it took to decode them."""

    def __init__(self, data):
        self.data, self.columns, self.met = data, {}, {}
        length, directory_sum, count, own_sum, version, magic = struct.unpack(
            "<QQIQI4s", data[-36:]
        )
        assert data[:4] == magic == MAGIC and version == 1
        assert own_sum == checksum(data[-36:-16]) ^ len(data)
        directory = Stream(self.checked(len(data) - 36 - length, length, directory_sum))
        blocks = [struct.unpack("<QQQ", directory.take(24)) for _ in range(count)]
        index = [number(directory.take(8)) for _ in range(count)]
        self.rows = Message(directory.take(directory.left())).one(1)
        messages = [Message(self.checked(*block)) for block in blocks]
        self.roots = [Field(iter(message[1])) for message in messages]
        names = [root.name for root in self.roots]
        assert index == sorted(checksum(name) % 2**32 << 32 | at for at, name in enumerate(names))
        self.columns = {name.decode(): None for name in names}
        self.leans = [bool(Message(message[2][0])[3]) for message in messages]
        # References come first.
        for at in sorted(range(count), key=self.leans.__getitem__):
            self.column(self.roots[at], messages[at])

    def checked(self, offset, length, expected):
        data = self.data[offset : offset + length]
        assert checksum(data) == expected
        return data

    def block(self, data, header):
        message = Message(data)
        return self.checked(header - message.one(1), message.one(2), message.one(3))

    def predict(self, relation, met):
        """The prediction for each row."""
        form = FORMS[relation.one(1)]
        terms = [Message(term) for term in relation[2]]
        assert len(terms) in {"map": [1], "sum": [1, 2], "product": [2]}[form]
        met.add(f"{form} of {len(terms)}")
        columns = []
        for term in terms:
            assert not self.leans[term.one(1)]
            reference, _ = next(self.roots[term.one(1)].leaves())
            columns.append(reference.integers(form, term.one(2)))
        if form == "map":
            return columns[0]
        rows = zip(*columns, strict=True)
        if form == "sum":
            factors = [unzigzag(term.one(3)) for term in terms]
            return [wrapped(sum(map(int.__mul__, row, factors))) for row in rows]
        shift = unzigzag(relation.one(3))
        scale = float(10 ** abs(shift))
        products = [float(a) * float(b) for a, b in rows]
        return [rounded(value / scale if shift < 0 else value * scale) for value in products]

    def column(self, root, message):
        stored, dictionaries = iter(message[2]), iter(message[3])
        met = self.met[root.name.decode()] = set()
        trees = [(root, self.rows, None)]
        for tree, rows, _ in trees:
            for field, levels in tree.leaves():
                self.leaf(field, levels, Message(next(stored)), rows, met)
                if field.type == DICTIONARY:
                    field.children[1].nullable = True
                    versions = Message(next(dictionaries))
                    sizes, starts = versions.varints(2), versions.varints(3)
                    entries = max(map(int.__add__, starts, sizes)) if starts else sum(sizes)
                    met.update(["shared-entries"] * bool(starts))
                    trees.append((field.children[1], entries, field))
        assert next(stored, None) is None and next(dictionaries, None) is None
        if "shared-entries" in met:
            bit = ENCODINGS.index("shared-entries")
            assert all(Message(leaf).one(1) >> bit & 1 for leaf in message[2])
        for tree, _, owner in reversed(trees[1:]):
            entries = tree.assemble()
            owner.values = [entries[row] for row in owner.values]
        self.columns[root.name.decode()] = root.assemble()

    def leaf(self, field, levels, message, rows, met):
        field.tracks, values = [[] for _ in levels], []
        pages = [Message(page) for page in message[2]]
        assert sum(page.one(6) for page in pages) == rows
        field.codes, field.predictions = [], None
        if message[3]:
            field.predictions = iter(self.predict(Message(message.one(3)), met))
        used = set()
        for page in pages:
            values += self.page(field, levels, page, used)
        assert all(message.one(1) >> ENCODINGS.index(name) & 1 for name in used & set(ENCODINGS))
        met.update(used, ["pages"] * (len(pages) > 1))
        for segment in message[4]:
            self.check_segment(Message(segment), field.for_rows(values, None))
            met.add("index")
        if field.width == 0:
            field.values = [{} if field.type == STRUCT else None for _ in values]
        else:
            field.values = [v.decode() if field.type in TEXT else field.value(v) for v in values]
        field.stored = field.values

    def check_segment(self, segment, values):
        entries, start = [], 0
        for first_hash, end, expected in struct.iter_unpack("<IIQ", segment.one(5, b"")):
            bucket = Stream(self.checked(segment.one(4) + start, end - start, expected))
            count = bucket.varint()
            hashes = accumulate(bucket.flat(count - 1), initial=first_hash)
            entries += zip(hashes, bucket.flat(count), strict=True)
            start = end
        covered = enumerate(values[segment.one(1) :][: segment.one(2)])
        shift = 64 - segment.one(3)
        hashed = [(checksum(value) >> shift, row) for row, value in covered if value is not None]
        assert entries == sorted(hashed)
        if segment[6]:
            place = Message(segment.one(6))
            stored = self.checked(place.one(1), place.one(2), place.one(3))
            words = [word for (word,) in struct.iter_unpack("<Q", stored)]
            for short, _ in hashed:
                product = short * 0x9E3779B97F4A7C15 % 2**64
                mixed = (product ^ product >> 32) * 0x9E3779B97F4A7C15 % 2**64
                word = words[short * len(words) >> segment.one(3)]
                assert all(word >> (mixed >> at & 63) & 1 for at in (58, 52, 46, 40))

    def page(self, field, levels, page, met):
        start = page.one(1) + page.one(2)
        header = Message(self.checked(start, page.one(3), page.one(4)))
        count, table = header.one(1), Stream(header.one(2))
        sums = [number(table.take(4)) for _ in range(count)]
        lengths, rows, sizes = (table.flat(count) for _ in range(3))
        assert (sum(rows), rows[0] == 0, sum(sizes)) == (page.one(6), page.one(7), page.one(8))
        met.update(["row across chunks"] * (0 in rows) + ["row across pages"] * page.one(7))
        header_start, start = start, start + page.one(3)
        runs = {run.one(1): run.one(2, None) for run in map(Message, header[3])}
        model, chunks = None, []
        for at, data in enumerate(cut(self.data[start : start + page.one(5)], lengths)):
            assert checksum(data) % 2**32 == sums[at]
            if at in runs:
                model = runs[at] and self.block(runs[at], header_start)
            stream, counts = Stream(data, met), []
            for (kind, size), track in zip(levels, field.tracks, strict=True):
                counts.append(stream.varint())
                read = stream.bits if kind == "nullable" else stream.integers
                track += [size] * counts[-1] if kind == "fixed" else read(counts[-1])
            predictions = None
            if field.predictions:
                bits = field.tracks[0][len(field.tracks[0]) - rows[at] :] if levels else repeat(1)
                predictions = list(compress(islice(field.predictions, rows[at]), bits))
            chunks.append(stream.values(field.width, model, predictions, field.type in FLOATS))
            field.codes += stream.codes or [None] * len(chunks[-1])
            counts.append(len(chunks[-1]))
            assert counts[0] == rows[at] and max(counts) <= 65536
            assert field.decoded_size(levels, counts, chunks[-1]) == sizes[at]
        values = [value for chunk in chunks for value in chunk]
        assert bool(page[9]) == all(kind == "nullable" for kind, _ in levels)
        assert bool(header[4]) == (bool(page[9]) and count > 1)
        if page[9]:
            whole = Message(page.one(9))
            bounds = whole.one(3, b""), whole.one(4, b"")
            field.check_statistics(values, whole.one(1), whole.one(2), *bounds)
        if header[4]:
            met.add("chunk statistics")
            stream = Stream(self.block(header.one(4), header_start))
            parts = [stream.flat(count), stream.flat(count)]
            for _ in range(2):
                parts.append(Stream(stream.take(stream.varint()), set()).values(field.width))
            for statistics in zip(chunks, *parts, strict=True):
                field.check_statistics(*statistics)
        return values
