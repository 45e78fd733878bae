"""A reader written from docs/format.md and protos/bifolio.proto alone, to prove them.

It asserts what they promise, and leaves out pco and zstd's shared dictionary. Dates, times,
decimals and intervals come back as their integers, and a map as a list of structs.
"""

import math
import struct
from collections import defaultdict
from itertools import accumulate, pairwise

import pyarrow as pa
from xxhash import xxh3_64_intdigest as checksum

MAGIC = b"BFO\x89"
ENCODINGS = ["plain", "packed", "dictionary", "alp", "split", "fsst", "onpair", "lz4", "zstd"]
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

    def left(self):
        return len(self.data) - self.at

    def take(self, length):
        assert length <= self.left()
        self.at += length
        return self.data[self.at - length : self.at]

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

    def integers(self, count):
        wide, layout = self.flagged()
        self.met.update([f"integers {layout}", f"words {32 << wide}"])
        values = []
        if layout == 0:
            values = [self.varint()] * count
        elif layout == 1:
            values = [value for block in self.blocks(count) for value in block]
        elif layout == 2:
            least, firsts = unzigzag(self.varint()), self.flat((count + 255) // 256)
            for first, block in zip(firsts, self.blocks(count), strict=True):
                values += accumulate((least + delta for delta in block[1:]), initial=first)
        else:
            assert layout == 3
            ends = self.places()
            for end, value in zip(ends, self.integers(len(ends)), strict=True):
                values += [value] * (end - len(values))
        return [value % (1 << (32 << wide)) for value in values]

    def scaled(self, count, width):
        def constant():
            negative, length = self.flagged()
            return number(self.take(length)) - (negative << 8 * length)

        base, factor = constant(), constant()
        return raw((base + factor * value for value in self.integers(count)), width)

    def alp(self, count, width):
        multiply, exponent = self.flagged()
        exceptions = {place: self.take(width) for place in self.places()}
        self.met.update(["alp exceptions"] * bool(exceptions) + ["alp multiplied"] * multiply)
        scale, values = float(10**exponent), []
        for place, digits in enumerate(self.scaled(count, 8)):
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
        pieces = [model.take(length) for length in model.take(model.byte())]
        values = []
        for length in self.integers(count):
            codes = iter(self.take(length))
            values.append(b"".join(bytes([next(codes)]) if c == 255 else pieces[c] for c in codes))
        return values

    def onpair(self, count, model):
        counts = [model.varint() for _ in range(16)]
        pieces = [model.take(size + 1) for size in range(16) for _ in range(counts[size])]
        lengths, codes = self.integers(count), self.flat(self.varint())
        return [b"".join(value) for value in cut([pieces[code] for code in codes], lengths)]

    def values(self, width, model=None):
        """Each value's bytes. The width is None for strings, and 0 if there is only a count."""
        count, (opaque, self.encoding) = self.varint(), self.flagged()
        name = ENCODINGS[self.encoding]
        assert opaque == (name in ("lz4", "zstd"))
        self.met.add(name)
        if name in ("dictionary", "fsst", "onpair"):
            model = Stream(model, set())
            assert model.byte() == self.encoding
        if name == "dictionary":
            entries = model.values(width)
            values = [entries[code] for code in self.integers(count)]
        elif name in ("fsst", "onpair"):
            values = getattr(self, name)(count, model)
        elif name in ("packed", "alp", "split"):
            values = getattr(self, "scaled" if name == "packed" else name)(count, width)
        else:
            lengths = self.integers(count) if width is None else [width] * count
            body = self.take(self.left())
            if name != "plain":
                codec = pa.Codec("lz4_raw" if name == "lz4" else name)
                body = codec.decompress(body, sum(lengths), asbytes=True)
            values = cut(body, lengths)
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

    def weight(self, levels, counts, values):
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
        names = [self.column(Message(self.checked(*block))) for block in blocks]
        assert index == sorted(checksum(name) % 2**32 << 32 | at for at, name in enumerate(names))

    def checked(self, offset, length, expected):
        data = self.data[offset : offset + length]
        assert checksum(data) == expected
        return data

    def block(self, data, header):
        message = Message(data)
        return self.checked(header - message.one(1), message.one(2), message.one(3))

    def column(self, message):
        root, stored, dictionaries = Field(iter(message[1])), iter(message[2]), iter(message[3])
        met = self.met[root.name.decode()] = set()
        trees = [(root, self.rows, None)]
        for tree, rows, _ in trees:
            for field, levels in tree.leaves():
                self.leaf(field, levels, Message(next(stored)), rows, met)
                if field.type == DICTIONARY:
                    field.children[1].nullable = True
                    entries = sum(Message(next(dictionaries)).varints(2))
                    trees.append((field.children[1], entries, field))
        assert next(stored, None) is None and next(dictionaries, None) is None
        for tree, _, owner in reversed(trees[1:]):
            entries = tree.assemble()
            owner.values = [entries[row] for row in owner.values]
        self.columns[root.name.decode()] = root.assemble()
        return root.name

    def leaf(self, field, levels, message, rows, met):
        field.tracks, values = [[] for _ in levels], []
        pages = [Message(page) for page in message[2]]
        assert sum(page.one(6) for page in pages) == rows
        for page in pages:
            values += self.page(field, levels, page, message.one(1), met)
        met.update(["pages"] * (len(pages) > 1))
        if field.width == 0:
            field.values = [{} if field.type == STRUCT else None for _ in values]
        else:
            field.values = [v.decode() if field.type in TEXT else field.value(v) for v in values]

    def page(self, field, levels, page, encodings, met):
        start = page.one(1) + page.one(2)
        header = Message(self.checked(start, page.one(3), page.one(4)))
        count, table = header.one(1), Stream(header.one(2))
        sums = [number(table.take(4)) for _ in range(count)]
        lengths, rows, weights = (table.flat(count) for _ in range(3))
        assert (sum(rows), rows[0] == 0, sum(weights)) == (page.one(6), page.one(7), page.one(8))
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
            chunks.append(stream.values(field.width, model))
            counts.append(len(chunks[-1]))
            assert encodings >> stream.encoding & 1
            assert counts[0] == rows[at] and max(counts) <= 65536
            assert field.weight(levels, counts, chunks[-1]) == weights[at]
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
