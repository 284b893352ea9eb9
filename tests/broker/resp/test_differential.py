"""The same commands go to the broker and to Redis 7.0, and the replies must be the same.

RINGLANE_TEST_SEED repeats a run, and RINGLANE_RESP_COMMANDS makes it longer.
"""
import contextlib
import os
import random
import time

import pytest

from harness import read_to_end
from resp_client import Client, encode, is_error, real_redis
from resp_script import HOUR_MS, LARGEST, Script

SEED = int(os.environ.get("RINGLANE_TEST_SEED") or random.getrandbits(32))
COMMANDS = int(os.environ.get("RINGLANE_RESP_COMMANDS", 3000))
COMMANDS_PER_ROUND = 500


@pytest.fixture(scope="module")
def connect_to_redis(tmp_path_factory):
    with real_redis(tmp_path_factory.mktemp("redis")) as connect:
        yield connect


@pytest.fixture(params=[2, 3])
def pair(request, new_broker, connect_to_redis):
    """The broker's client and then Redis's, in each version of the protocol."""
    broker = new_broker("vhost '/' { memory_streams = {'b'} }").start()
    with contextlib.closing(Client(broker.connect("resp"))) as ours, \
            contextlib.closing(connect_to_redis()) as theirs:
        theirs("FLUSHALL")
        for client in ours, theirs:
            client("HELLO", request.param)
        yield ours, theirs


def blur(reply):
    """Rounds times to hours, and blanks the figures of Redis's tree."""
    if isinstance(reply, dict):
        return {"map": blur([part for item in reply.items() for part in item])}
    if not isinstance(reply, list):
        return reply
    reply = [blur(item) for item in reply]
    for i, item in enumerate(reply):
        before = reply[i - 1]
        if not isinstance(item, int):
            continue
        if before in (b"radix-tree-keys", b"radix-tree-nodes"):
            reply[i] = 0
        elif abs(time.time() * 1000 - item) < 9 * HOUR_MS:
            reply[i] = round((time.time() * 1000 - item) / HOUR_MS)
        elif before == b"idle" or (i == 2 and len(reply) == 4 and isinstance(before, bytes)):
            reply[i] = round(item / HOUR_MS)
    return reply


def is_left_out(words):
    """What mangling can make of a command whose outcome depends on the clock or on Redis's tree."""
    limit = {"XCLAIM": 4, "XAUTOCLAIM": 4, "XPENDING": 4}.get(words[0], len(words))
    has_short_idle = words[limit:limit + 1] and str(words[limit]).isdigit() and \
        0 < int(words[limit]) < HOUR_MS // 2 and (words[0] != "XPENDING" or "IDLE" in words)
    has_odd_date = "TIME" in words[:-1] and words[words.index("TIME") + 1] not in (-1, 2**62)
    return has_short_idle or has_odd_date or "~" in words


def test_random_commands_get_the_same_replies(pair):
    ours, theirs = pair
    print(f"RINGLANE_TEST_SEED={SEED}")
    dice = random.Random(SEED)
    for _ in range(COMMANDS // COMMANDS_PER_ROUND):
        script = Script(dice)
        history = script.opening() + [script.command() for _ in range(COMMANDS_PER_ROUND)]
        for words in history:
            if is_left_out(words) or is_error(found := ours(*words), "never reuses an ID"):
                continue
            expected = theirs(*words)
            if words[0] == "KEYS" and isinstance(expected, list):
                expected.sort()
            if words[0] == "LPOP" and theirs("EXISTS", words[1]) == 0:
                ours("DEL", words[1])
            assert blur(found) == blur(expected), words


CORNERS = f"""
    NOSUCH a b | XGROUP | XGROUP NOSUCH | XINFO NOSUCH x | XGROUP HELP x | CLIENT NOSUCH | PING a b
    SELECT x | SELECT -1 | SELECT 0 | HELLO 4 | HELLO x | HELLO 3 NOSUCH | AUTH x | AUTH a b c
    AUTH default x | AUTH nobody x | CLIENT GETNAME | CLIENT SETNAME é | CLIENT SETNAME me
    CLIENT GETNAME | FLUSHDB x | FLUSHALL ASYNC | SCAN x | SCAN 0 COUNT 0 | SCAN 0 MATCH
    EXEC | DISCARD | MULTI | MULTI | XADD s 1 f v | XLEN | EXEC | XLEN s | MULTI | PING | DISCARD
    MULTI | XADD s 1 f v | XADD s 1 f v | XREAD BLOCK 0 STREAMS s $ | BLPOP l 0 | XLEN s | EXEC
    MULTI | EXEC | RPUSH l a b | SCAN 0 TYPE list | SCAN 0 MATCH s COUNT 100 | BLPOP none l 0
    BLPOP s 0 | BLPOP l x | BLPOP l -1 | BLPOP none 0.001 | LPOP l 0 | LPOP l -1 | LPOP l 1 2
    XREAD BLOCK 1 STREAMS s $ | XREAD BLOCK -1 STREAMS s $ | XREAD BLOCK x STREAMS s $
    XGROUP CREATE s g $ | XREADGROUP GROUP g c BLOCK 1 STREAMS s > | XINFO CONSUMERS s g
    XCLAIM s g c 0 1 FORCE TIME 1000 | XPENDING s g IDLE 1000000000000 - + 0 | XPENDING s g - 0-0 9
    XAUTOCLAIM s g c 1000000000000 - JUSTID | XTRIM s MAXLEN 0 LIMIT 1 | XTRIM s LIMIT 1 LIMIT 0
    XADD s {LARGEST}-{LARGEST} f v | XADD s * f v | XREAD STREAMS s {LARGEST}-{LARGEST}
    XREADGROUP GROUP g c STREAMS s {LARGEST}-{LARGEST} | XAUTOCLAIM s g c 0 - COUNT 1
    XINFO GROUPS s | XADD t 0-* f v | XADD t {LARGEST - 1}-{LARGEST} f v | XADD t * f v
    CONFIG GET nosuch | MULTI | RESET | CLIENT GETNAME | XRANGE s - + COUNT 0 | QUIT
"""


def test_corners_get_the_same_replies(pair):
    ours, theirs = pair
    for command in CORNERS.strip().replace("\n", "|").split("|"):
        assert blur(ours(*command.split())) == blur(theirs(*command.split())), command


def test_rough_trims_of_small_entries_remove_as_many(pair):
    commands = [["XADD", "b", "MAXLEN", "~", 450, n, "f", "v"] for n in range(1, 800)]
    commands += [["XTRIM", "b", *rule.split()] for rule in [
        "MAXLEN ~ 400", "MINID ~ 450", "MAXLEN ~ 0 LIMIT 199", "MAXLEN ~ 1", "MAXLEN ~ 0"]]
    assert pair[0].pipeline(commands) == pair[1].pipeline(commands)


def test_bytes_are_parsed_and_refused_alike(broker, connect_to_redis):
    for data in [b"PING\n\r\n*0\r\n*-1\r\n  echo   'it\\'s\\n'\r\n", b'echo a"\\x41\\xZ\\n\\"" \n',
                 b'echo ""\n', b'echo "a"b\n', b"echo 'a\n", b"*x\r\n", b"*01\r\n", b"*1\r\nx\r\n",
                 b"*1\r\n$-1\r\n", b"*1\r\n$9999999999\r\n", b"POST / HTTP/1.1\r\n", b"Host: a\n"]:
        replies = []
        for client in Client(broker.connect("resp")), connect_to_redis():
            with contextlib.closing(client):
                client.socket.sendall(data + encode("QUIT"))
                replies.append(read_to_end(client.socket))
        assert replies[0] == replies[1], data
