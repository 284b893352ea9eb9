"""Random commands for the differential test: mostly sensible, on few names, and some mangled."""
HOUR_MS = 3_600_000
LARGEST = 2**64 - 1

STREAMS = ["a"] * 10 + ["b"] * 4 + [b"", b"\0\xc0"]
LISTS = ["l", "m"]
GROUPS = ["g"] * 6 + [b"\xc0\x80"]
CONSUMERS = ["ann", "bob", b"", b"a\0"]
FIELDS = ["f", "g", "body", "body", "resp.body", "resp.packed", b"", b"\0", "n" * 256]
VALUES = ["v", "w", b"", b"\0\r\n\xff", "x" * 3000]
JUNK = ["", "x", "-", "+", "$", ">", "(", "(-", "~", "=", "-1", "0", "1", "01", "+1", " 1", "1-",
        "1-2-3", "1--1", "1-*", "(0-0", "0-0", f"({LARGEST}-{LARGEST}", LARGEST + 1, "COUNT",
        "STREAMS", "GROUP", "NOACK", "LIMIT", "MAXLEN", "MINID", "JUSTID", "FULL", "MKSTREAM"]


class Script:
    def __init__(self, random):
        self.random = random
        self.pick = random.choice
        self.now = 1

    def opening(self):
        return [["FLUSHDB"]] + [["XGROUP", "CREATE", key, "g", 0, "MKSTREAM"] for key in "ab"]

    def maybe(self, chance, *words):
        return list(words) if self.random.random() < chance else []

    def some(self, make, most=3):
        return [make() for _ in range(self.random.randint(1, most))]

    def small(self):
        return self.random.randint(0, 6)

    def stream(self):
        return self.pick(LISTS[1:] if self.random.random() < 0.01 else STREAMS)

    def list(self):
        return self.pick(STREAMS[-2:] if self.random.random() < 0.05 else LISTS)

    def group(self):
        return [self.stream(), self.pick(GROUPS)]

    def id(self):
        ms = max(self.now + 1 - int(self.random.expovariate(0.25)), 0)
        return self.pick([f"{ms}-0"] * 4 + [f"{ms}-1", str(ms)])

    def bound(self, open_end):
        return self.pick([open_end, open_end, self.id(), "(" + self.id()])

    def idle(self):
        """Idle times are whole hours and a little, so no outcome depends on the clock."""
        return self.pick([0, 0, HOUR_MS // 2, 3 * HOUR_MS // 2])

    def trim(self):
        return self.pick([["MAXLEN", *self.maybe(0.3, "="), 3 * self.small()],
                          ["MINID", self.id()]])

    def xadd(self):
        self.now += self.random.random() < 0.7
        fields = sum(self.some(lambda: [self.pick(FIELDS), self.pick(VALUES)]), [])
        return ["XADD", self.stream(), *self.maybe(0.1, "NOMKSTREAM"),
                *self.maybe(0.08, *self.trim()),
                self.pick([f"{self.now}-*"] * 5 + [self.id()]), *fields]

    def xrange(self):
        name, *ends = self.pick([["XRANGE", "-", "+"], ["XREVRANGE", "+", "-"]])
        return [name, self.stream(), *map(self.bound, ends),
                *self.maybe(0.5, "COUNT", self.small())]

    def reading(self, position):
        streams = self.some(self.stream, self.pick([1, 3]))
        return [*self.maybe(0.7, "COUNT", self.small()), "STREAMS", *streams,
                *(position() for _ in streams)]

    def xread(self):
        return ["XREAD", *self.reading(lambda: self.pick([0, "$", self.id()]))]

    def xreadgroup(self):
        return ["XREADGROUP", "GROUP", self.pick(GROUPS), self.pick(CONSUMERS),
                *self.maybe(0.1, "NOACK"),
                *self.reading(lambda: self.pick([">"] * 5 + [0, self.id()]))]

    def xgroup(self):
        count = self.maybe(0.2, "ENTRIESREAD", self.small() - 1)
        position = self.pick([0, 0, "$", self.id()])
        name, *rest = self.pick([["CREATE", position, *self.maybe(0.5, "MKSTREAM"), *count]] * 6 +
                                [["SETID", position, *count]] * 2 +
                                [["DESTROY"], ["CREATECONSUMER", self.pick(CONSUMERS)],
                                 ["DELCONSUMER", self.pick(CONSUMERS)]])
        return ["XGROUP", name, *self.group(), *rest]

    def xpending(self):
        return ["XPENDING", *self.group(),
                *self.maybe(0.6, *self.maybe(0.3, "IDLE", self.idle()), self.bound("-"),
                            self.bound("+"), self.small(), *self.maybe(0.3, self.pick(CONSUMERS)))]

    def xclaim(self):
        return ["XCLAIM", *self.group(), self.pick(CONSUMERS), self.idle(), *self.some(self.id, 5),
                *self.maybe(0.4, "IDLE", self.pick([HOUR_MS, 2 * HOUR_MS, -5])),
                *self.maybe(0.1, "TIME", self.pick([-1, 2**62])),
                *self.maybe(0.2, "RETRYCOUNT", self.pick([-1, 0, 7, 2**40])),
                *self.maybe(0.3, "FORCE"), *self.maybe(0.3, "JUSTID"),
                *self.maybe(0.1, "LASTID", self.id())]

    def xautoclaim(self):
        return ["XAUTOCLAIM", *self.group(), self.pick(CONSUMERS), self.idle(), self.bound("-"),
                *self.maybe(0.8, "COUNT", self.pick([1, 1, 3])), *self.maybe(0.3, "JUSTID")]

    def xinfo(self):
        return ["XINFO", *self.pick([
            ["STREAM", self.stream()], ["GROUPS", self.stream()], ["CONSUMERS", *self.group()],
            ["STREAM", self.stream(), "FULL", *self.maybe(0.5, "COUNT", self.small())]])]

    def remove(self):
        return self.pick([["XACK", *self.group(), *self.some(self.id)]] * 3 + [
            ["XDEL", self.stream(), *self.some(self.id, 2)],
            ["XTRIM", self.stream(), *self.trim()]])

    def other(self):
        keys = self.some(lambda: self.pick(STREAMS[-7:] + LISTS), 2)
        return self.pick([
            ["XLEN", self.stream()], ["EXISTS", *keys], ["TYPE", keys[0]], ["TTL", keys[0]],
            [self.pick(["DEL", "UNLINK"]), *keys], ["DBSIZE"], ["PING"], ["ECHO", keys[0]],
            ["KEYS", self.pick(["*", "[a-l]", "[^a]*b", "\\a", b"\0*"])],
            ["XSETID", self.stream(), self.id(),
             *self.maybe(0.5, "ENTRIESADDED", 9 * self.small()),
             *self.maybe(0.3, "MAXDELETEDID", self.id())]])

    def lists(self):
        return self.pick([
            ["RPUSH", self.list(), *self.some(lambda: self.pick(VALUES))], ["LLEN", self.list()],
            ["LPOP", self.list(), *self.maybe(0.5, self.small() // 2)],
            ["LRANGE", self.list(), self.small() - 3, self.small() - 3]])

    def command(self):
        words = self.pick([self.xadd] * 6 + [self.xreadgroup, self.xinfo, self.remove] * 3 +
                          [self.xgroup, self.xclaim, self.lists] * 2 +
                          [self.xrange, self.xread, self.xpending, self.xautoclaim, self.other])()
        if self.random.random() < 0.12 and len(words) > 2:
            at = self.random.randrange(2, len(words) + 1)
            words[at:at + self.pick([0, 1, 1, 9])] = self.maybe(0.7, self.pick(JUNK))
        return words
