# shellcheck shell=bash
# Streams: ids, ranges, following, retention and removal.

# reads BODIES [OPTION...]
reads() {
    exits 0 ringlane read log "${@:2}"
    equal "$(paste -s -d ' ' out)" "$1"
}

test_entries_are_on_disk_and_reading_removes_none() {
    seq 5000 | ringlane append log --lines --print-id >ids
    lose_the_memory
    ringlane read log --show-id | cmp - <(seq 5000 | paste ids -)
    ringlane read log --reverse | cmp - <(seq 5000 -1 1)
    ringlane read log --last 3000 | cmp - <(seq 2001 5000)
    (exits 1 unable_to_write ringlane append log doubtful --json)
    equal "$(cat out)" '{"appended":1}'
    holds err "may not survive a power loss"
}

test_given_ids_go_on_from_line_to_line_and_must_rise() {
    ringlane create log --stream --memory
    equal "$(ringlane append log a --id 5 --json)" '{"appended":1,"id":"5-0"}'
    equal "$(ringlane append log b --id '5-*' --print-id)" 5-1
    equal "$(seq 3000 | ringlane append log --lines --id 7-10 --json)" \
        '{"appended":3000,"first_id":"7-10","last_id":"7-3009"}'
    equal "$(ringlane append log c --id 2001-09-09T01:46:40.5Z --print-id)" 1000000000500-0
    exits 1 ringlane append log late --id 7-3009
    equal "$(stream_stat '[.entries, .first_id, .last_id]')" '[3003,"5-0","1000000000500-0"]'
}

test_ranges_are_ids_times_or_ends() {
    ringlane create log --stream --memory
    reads ""
    printf 'a\nb\n' | ringlane append log --lines --id 5
    ringlane append log c --id 1000000000000-7
    ringlane append log d --id '1h ago'
    ringlane append log e
    reads "a b c d e" --from - --to +
    reads "a b" --from 5 --to 5
    reads "b c" --from 5-1 --to @1000000000
    reads "b" --after 5-0 --to 1000000000000-6
    reads "c d e" --after 5
    reads "d c" --from 2001-09-09T01:46:40Z --to 30m --reverse
    reads "d e" --from -2h --to now
    reads "e" --from +
    reads "" --from '$'
    reads "e d" --reverse -n 2
    reads "b c" --last 2 --to 2h
    reads "d e" --last 4 --from 2h
    reads "a b" --follow --to 6
}

test_json_is_the_same_whether_or_not_a_body_needs_escaping() {
    ringlane create log --stream --memory
    printf 'a/b ~\n"\\\t\n\xff\n\n' | ringlane append log --lines --id 5
    ringlane append log x --id 6 --header n:int=1
    equal "$(ringlane read log --json)" \
        '{"id":"5-0","number":1,"headers":[],"size_bytes":5,"body":"a/b ~"}
{"id":"5-1","number":2,"headers":[],"size_bytes":3,"body":"\"\\\t"}
{"id":"5-2","number":3,"headers":[],"size_bytes":1,"body_base64":"/w=="}
{"id":"5-3","number":4,"headers":[],"size_bytes":0,"body":""}
{"id":"6-0","number":5,"headers":[{"name":"n","type":"integer","value":1}],"size_bytes":1,"body":"x"}'
    printf '%0100000d' 7 | tee large | ringlane append log
    ringlane read log --from + --raw | cmp - large
    ringlane read log --from + --json | jq -j .body | cmp - large
}

test_a_follower_prints_each_entry_as_it_comes() {
    ringlane init
    ringlane read log --from '$' --follow >seen &
    eventually prints 2 store_info .clients
    ringlane append log one
    eventually prints one cat seen
    ringlane append log two
    eventually prints $'one\ntwo' cat seen
    exits 4 ringlane read log --from end --wait 1ms
    ringlane drop log
    ends 3 $!
}

# Leaves a follower of "log", $!, stopped after it has printed the entry "0".
stop_a_follower() {
    ringlane append log 0
    ringlane read log --follow >seen 2>said &
    eventually prints 0 cat seen
    kill -STOP $!
    eventually grep -q stopped /proc/$!/status
}

test_an_overtaken_reader_says_how_much_it_missed() {
    ringlane create log --stream --memory --max-entries 10
    stop_a_follower
    seq 100 | ringlane append log --lines
    kill -CONT $!
    eventually prints "$(echo 0 && seq 91 100)" cat seen
    holds said "missed 90 entries"
    kill -TERM $!
    ends 143 $!
}

test_a_lossless_stream_waits_for_its_reader() {
    ringlane create log --stream --memory --max-entries 10 --lossless
    stop_a_follower
    seq 11 | ringlane append log --lines
    exits 4 ringlane append log late --no-wait
    holds err "slowest reader"
    holds err "1 readers"
    kill -CONT $!
    seq 12 100 | ringlane append log --lines 2>/dev/null
    eventually prints "$(seq 0 100)" cat seen
    equal "$(cat said)" ""
}

test_entries_are_trimmed_and_deleted_for_good() {
    seq 9 | ringlane append log --lines --id 5-1
    equal "$(ringlane trim log --max-entries 8)" "trimmed 1"
    equal "$(ringlane trim log --max-bytes 7 --max-age 1h --json)" '{"trimmed":1}'
    equal "$(ringlane trim log --before 5-5)" "trimmed 2"
    exits 3 ringlane delete log 5-6 5 5-8
    equal "$(cat out)" "deleted 2"
    lose_the_memory
    reads "5 7 9"
    equal "$(ringlane trim log --max-entries 0)" "trimmed 3"
}

test_streams_are_configured_and_listed_beside_queues() {
    ringlane create log --stream --memory --max-entries 5 --max-age 1h --lossless
    ringlane configure log --max-bytes 1k
    ringlane configure log --max-entries none --lossy
    equal "$(stream_stat '[.durable, .lossless, .max_entries, .max_bytes, .max_age_ns]')" \
        "[false,false,null,1024,3600000000000]"
    exits 2 ringlane configure log --ttl 1s
    ringlane put queue x
    equal "$(ringlane ls --json | jq -c 'map([.name, .type])')" \
        '[["queue","queue"],["log","stream"]]'
    equal "$(ringlane ls | sed 's/.* //')" $'NAME\nqueue\n\nSTREAM\nlog'
    equal "$(store_info '[.queues, .streams]')" "[1,1]"

    exits 1 ringlane take log
    holds err "read and group are for streams"
    exits 1 ringlane append queue x
    exits 3 ringlane read nothing
    holds err "ringlane create nothing --stream"
}

test_read_fails_on_a_bad_output_but_is_quiet_about_a_reader_that_left() {
    ringlane append log x
    exits 1 bash -c 'ringlane read log >/dev/full'
    holds err "No space left on device"
    open_broken_pipe
    exits 1 bash -c 'ringlane read log --follow >&3'
    equal "$(cat err)" ""
}
