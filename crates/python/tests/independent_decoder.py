"""A reader written from docs/format.md and protos/bifolio.proto alone, to prove them.

It asserts what they promise, and leaves out pco. Dates, times, decimals and intervals come back
as their integers, and a map as a list of structs.
"""

import math
import struct
from collections import defaultdict
from itertools import accumulate, compress, islice, repeat

from independent_streams import (
    ENCODINGS,
    Stream,
    cut,
    number,
    rounded,
    unzigzag,
    wrapped,
)
from xxhash import xxh3_64_intdigest as checksum

MAGIC, CHECKPOINT_MAGIC = b"BFO\x89", b"BFC\x89"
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
        assert data[:4] == MAGIC
        described, count = self.before_footer(len(data), MAGIC)
        directory = Stream(described)
        blocks = [struct.unpack("<QQQ", directory.take(24)) for _ in range(count)]
        index = [number(directory.take(8)) for _ in range(count)]
        table = Message(directory.take(directory.left()))
        self.rows = table.one(1)
        messages = [Message(self.checked(*block)) for block in blocks]
        self.checkpoint_rows = list(self.checkpoints(map(Message, table[3]), messages))
        self.roots = [Field(iter(message[1])) for message in messages]
        names = [root.name for root in self.roots]
        assert index == sorted(checksum(name) % 2**32 << 32 | at for at, name in enumerate(names))
        self.columns = {name.decode(): None for name in names}
        self.leans = [bool(Message(message[2][0])[3]) for message in messages]
        # References come first.
        for at in sorted(range(count), key=self.leans.__getitem__):
            self.column(self.roots[at], messages[at])

    def before_footer(self, end, expected_magic):
        """The bytes that a footer or a trailer describes, and its number of columns."""
        footer = self.data[end - 36 : end]
        length, described_sum, count, own_sum, version, magic = struct.unpack("<QQIQI4s", footer)
        assert magic == expected_magic and version == 1
        assert own_sum == checksum(footer[:20]) ^ end
        return self.checked(end - 36 - length, length, described_sum), count

    def checkpoints(self, blocks, columns):
        """Yields the rows of each, whose pages have to be the next ones of their leaves."""
        leaves = [Message(leaf) for column in columns for leaf in column[2]]
        earlier = [[] for _ in leaves]
        for block in blocks:
            self.checked(block.one(1), block.one(2), block.one(3))
            described, count = self.before_footer(block.one(1) + block.one(2), CHECKPOINT_MAGIC)
            checkpoint = Message(described)
            assert count == len(checkpoint[2])
            parts = [Message(leaf) for column in checkpoint[2] for leaf in Message(column)[2]]
            for leaf, pages, part in zip(leaves, earlier, parts, strict=True):
                assert part.one(5) == sum(Message(page).one(6) for page in pages)
                pages += part[2]
                assert pages == leaf[2][: len(pages)]
            yield Message(checkpoint.one(1)).one(1)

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
