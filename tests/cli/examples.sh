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
