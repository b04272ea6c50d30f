"""Writing small Outlook MSG files: properties, in a compound file."""

import struct

SECTOR = 512
SMALL_SECTOR = 64
SMALLEST_LARGE_STREAM = 4096
FREE = 0xFFFFFFFF
END = 0xFFFFFFFE
TABLE = 0xFFFFFFFD


def message(subject, body, *attachments, header_bytes=32):
    """A storage is a dict of streams and other storages."""
    storage = _properties({0x0037: subject, 0x1000: body}, header_bytes)
    for number, attached in enumerate(attachments):
        storage[f"__attach_version1.0_#{number:08X}"] = attached
    return storage


def attachment(name, content, content_id=None):
    return _properties({0x3707: name, 0x3701: content, **({0x3712: content_id} if content_id else {})}, 8)


def forwarded(subject, body, *attachments):
    return {**_properties({}, 8), "__substg1.0_3701000D": message(subject, body, *attachments, header_bytes=24)}


def _properties(values, header_bytes):
    storage = {}
    listed = bytes(header_bytes)
    for number, value in values.items():
        kind, data = (0x001F, value.encode("utf-16-le")) if isinstance(value, str) else (0x0102, value)
        storage[f"__substg1.0_{number:04X}{kind:04X}"] = data
        listed += struct.pack("<HHIQ", kind, number, 6, len(data))
    return {**storage, "__properties_version1.0": listed}


class _Sectors:
    def __init__(self, size):
        self.size = size
        self.data = b""
        self.table = []

    def add(self, data):
        first = len(self.table)
        count = -(-len(data) // self.size)
        self.data += data.ljust(count * self.size, b"\0")
        self.table += [*range(first + 1, first + count), END]
        return first

    def packed_table(self):
        return struct.pack(f"<{len(self.table)}I", *self.table)


def msg_bytes(root):
    large = _Sectors(SECTOR)
    small = _Sectors(SMALL_SECTOR)
    entries = []

    def add(name, item, sibling):
        entry = {"name": name, "kind": 1, "sibling": sibling, "child": FREE, "start": 0, "size": 0}
        entries.append(entry)
        number = len(entries) - 1
        if isinstance(item, dict):
            for inner_name, inner in item.items():
                entry["child"] = add(inner_name, inner, entry["child"])
        else:
            sectors = small if len(item) < SMALLEST_LARGE_STREAM else large
            entry.update(kind=2, start=sectors.add(item), size=len(item))
        return number

    add("Root Entry", root, FREE)
    entries[0].update(kind=5, start=large.add(small.data), size=len(small.data))
    small_table = large.add(small.packed_table())
    directory = large.add(b"".join(_entry(**entry) for entry in entries))
    tables = list(range(len(large.table), len(large.table) + len(large.table) // 127 + 1))
    large.table += [TABLE] * len(tables)
    layout = (len(tables), directory, 0, SMALLEST_LARGE_STREAM, small_table, directory - small_table, END, 0)
    header = struct.pack("<8s16x5H10x8I", bytes.fromhex("d0cf11e0a1b11ae1"), 0x3E, 3, 0xFFFE, 9, 6, *layout)
    header += struct.pack(f"<{len(tables)}I", *tables)
    return header.ljust(SECTOR, b"\xff") + large.data + large.packed_table().ljust(len(tables) * SECTOR, b"\xff")


def _entry(name, kind, sibling, child, start, size):
    return struct.pack(
        "<64sHBB3I36xIQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, FREE, sibling, child, start, size
    )
