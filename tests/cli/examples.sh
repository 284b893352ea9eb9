# shellcheck shell=bash
# The programs in docs/examples, and the headers as C++.

test_hello() {
    equal "$(example-hello)" "hello (attempt 1)"
    equal "$(ringlane stat greetings --json | jq -c '[.ready, .total_acked]')" "[0,1]"
}

test_zero_copy() {
    equal "$(example-zero_copy)" "100000 samples, sum 5000050000"
}

test_event_loop() {
    ringlane create orders --memory
    ringlane create alerts --memory
    ringlane put orders first
    example-event_loop orders alerts >served &
    eventually prints "orders: first" cat served
    ringlane put alerts second
    eventually prints $'orders: first\nalerts: second' cat served
    kill -TERM $!
    ends 0 $!
}

test_jobs() {
    exits 0 example-jobs
    equal "$(sort out)" "ALERT: notifications gave up on nobody after 3 attempts: not an address
ALERT: reports gave up on unicorns after 2 attempts: no such table
notifications: ada@example.com, attempt 1: done
notifications: bob@busy.example, attempt 1: the mail server is busy
notifications: bob@busy.example, attempt 2: done
notifications: nobody, attempt 1: not an address
notifications: nobody, attempt 2: not an address
notifications: nobody, attempt 3: not an address
reports: sales, attempt 1: done
reports: unicorns, attempt 1: no such table
reports: unicorns, attempt 2: no such table"
    equal "$(ringlane stat reports.errors --json | jq .buried)" 1
}

test_fanout() {
    for _ in 1 2; do
        equal "$(example-fanout)" "published to 2 queues
billing: one teapot
shipping: one teapot"
    done
}

test_topic() {
    equal "$(example-topic)" "nobody wants web.info
pager got web.error: timed out
pager got db.error: disk full
console got db.error: disk full
console got db.replica.info: caught up"
    equal "$(store_info .queues)" 0
}

test_headers() {
    equal "$(example-headers)" $'laser: invoice\nplotter: poster\nhelp desk: photo'
}

test_request_reply() {
    ringlane create capitals --memory
    ringlane put capitals "with nowhere to reply"
    ringlane put capitals "from a client that has gone" --header reply-to=gone
    example-request_reply one two >first &
    local client=$!
    example-request_reply &
    equal "$(example-request_reply hello world)" $'HELLO\nWORLD'
    ends 0 $client
    equal "$(cat first)" $'ONE\nTWO'
    equal "$(store_info .queues)" 1
    equal "$(ringlane stat capitals --json | jq .ready)" 0
}

test_stream_group() {
    equal "$(example-stream_group)" "bob: power (attempt 1)
bob: water (attempt 1)
bob: rent (attempt 2)"
}

test_frames() {
    exits 0 example-frames
    equal "$(sort out)" "$(printf 'reader %d: 100 frames, total light 4654080000\n' 1 2 3)"
}

test_demo_handles_every_line_and_cleans_up() {
    mkdir temporary
    for count in 1 300 20000; do
        seq $count >lines
        TMPDIR=$PWD/temporary exits 0 example-demo lines
        holds out "holds line $((count / 2 + 1)). Killing it"
        holds out "handled line $((count / 2 + 1)) on attempt 2"
        holds out "All $count lines were handled"
        equal "$(ls -A temporary)" ""
    done
}

test_demo_fails_without_lines() {
    exits 1 example-demo /dev/null
    holds err "the file is empty"
    exits 1 example-demo missing.txt
    holds err "missing.txt: No such file"
}

test_headers_work_in_cplusplus() {
    equal "$(test-cplusplus)" "hello, 1 taken"
}
