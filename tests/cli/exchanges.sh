# shellcheck shell=bash
# Exchanges: what is routed where, what a publisher is told, and subscribers.

# exchange_stat FILTER: applies a jq filter to the exchange "logs".
exchange_stat() {
    ringlane exchange logs --json | jq -cr "$1"
}

# bound TYPE [ARGUMENT...]: binds a new memory queue "jobs" to a new exchange "logs".
bound() {
    ringlane exchange logs --type "$1"
    ringlane create jobs --memory
    ringlane bind logs jobs "${@:2}"
}

test_exchanges_and_bindings_are_shown_kept_and_removed() {
    bound topic $'a.\e[2J.*'
    ringlane exchange other --type fanout --alternate logs
    ringlane bind logs other '#' --to-exchange
    exits 1 ringlane exchange logs --type direct
    lose_the_memory
    equal "$(exchange_stat '.bindings | map([.destination, .to_exchange, .key])')" \
        '[["jobs",false,"a.\u001b[2J.*"],["other",true,"#"]]'
    exits 0 ringlane exchange logs
    holds out 'destination jobs, key a.\x1b[2J.*'
    equal "$(ringlane exchanges | tr -s ' ' | sed 1d)" $' 2 0 0 topic logs\n 0 0 0 fanout other'
    equal "$(ringlane exchanges --json | jq -c 'map(.alternate)')" '[null,"logs"]'

    ringlane unbind logs other '#' --to-exchange
    exits 3 ringlane unbind logs other '#' --to-exchange
    exits 3 ringlane drop logs
    holds err "drop --exchange"
    ringlane drop logs --exchange
    equal "$(ringlane info --json | grep -o '"exchanges":[0-9]*')" '"exchanges":1'
}

test_a_binding_that_could_not_work_is_refused() {
    bound topic a
    exits 3 ringlane bind nowhere jobs a
    holds err "ringlane exchange nowhere"
    exits 3 ringlane bind logs nowhere a
    holds err "ringlane create nowhere"
    exits 2 ringlane bind logs jobs
    holds err "give a key"
    exits 2 ringlane bind logs jobs a --header n=1
    holds err "needs a headers exchange"
}

test_a_message_carries_its_key_and_options_to_each_queue() {
    bound topic 'app.*'
    ringlane create audit --memory
    ringlane bind logs audit '#'
    equal "$(ringlane publish logs app.é hi --priority 3 --header n:void --dedup-key k --json)" \
        '{"published":1,"copies":2,"duplicate":false}'
    exits 0 ringlane publish logs app.é hi --dedup-key k --json
    holds out '"published":0'
    equal "$(ringlane take audit --all --json |
        jq -c '[.exchange, .routing_key, .priority, .headers]')" \
        '["logs","app.é",3,[{"name":"n","type":"void","value":null}]]'
    ringlane put jobs plain
    equal "$(RINGLANE_EXCHANGE=stale ringlane work jobs --until-empty -- env |
        grep -E '^RINGLANE_(EXCHANGE|ROUTING_KEY|HEADER_N)=' | cut -d _ -f 2- | xargs)" \
        "EXCHANGE=logs ROUTING_KEY=app.é HEADER_N= EXCHANGE= ROUTING_KEY="
}

test_headers_match_by_value_or_presence() {
    bound headers --header size:int=5 --header x-urgent --any
    ringlane publish logs '' sized --header size:int=5
    ringlane publish logs '' urgent --header x-urgent=very
    exits 3 ringlane publish logs '' text --header size=5
    equal "$(ringlane take jobs --all)" $'sized\nurgent'
    exits 0 ringlane exchange logs
    holds out "match any-with-x"
    holds out "size:integer=5"
    ringlane unbind logs jobs --any --header x-urgent --header size:int=5
}

test_publish_says_where_it_stopped() {
    bound direct yes
    ringlane configure jobs --max-messages 3
    exits 3 ringlane publish nowhere yes x
    exits 3 ringlane publish logs no --lines < <(seq 5)
    holds err "key 'no'"
    holds err "stopped at line 1"
    exits 4 ringlane publish logs yes --lines --no-wait --json < <(seq 5)
    equal "$(cat out)" '{"published":3,"copies":3}'
    holds err "stopped at line 4"
    ringlane publish logs yes --lines < <(seq 4 50) 2>/dev/null &
    ringlane take jobs -n 50 --wait 20s | cmp - <(seq 50)
    ends 0 $!
}

test_published_lines_are_on_disk_or_publish_fails() {
    bound fanout
    (exits 0 unable_to_write ringlane publish logs '' "needs no disk")
    ringlane create kept
    ringlane bind logs kept
    seq 5000 | ringlane publish logs '' --lines
    lose_the_memory
    ringlane take kept --all | cmp - <(seq 5000)
    (exits 1 unable_to_write ringlane publish logs '' doubtful)
    holds err "may not survive a power loss"
}

test_dead_letters_go_through_an_exchange() {
    bound direct lost
    equal "$(ringlane create mail --memory --max-attempts 1 --dead-letter-exchange logs \
        --dead-letter-key lost --json | jq -c '[.dead_letter_exchange, .dead_letter_key]')" \
        '["logs","lost"]'
    ringlane put mail hello
    ringlane take mail --fail bounced >/dev/null
    equal "$(ringlane take jobs --wait 20s --json | jq -c '[.body, .origin]')" '["hello","mail"]'
    exits 0 ringlane configure mail --dead-letter-exchange none --json
    holds out '"dead_letter_exchange":null'
}

# has_bindings COUNT: whether "logs" exists, and has them.
has_bindings() {
    ringlane exchanges --json 2>/dev/null | grep -q "\"binding_count\":$1"
}

test_a_subscriber_prints_what_matches_and_leaves_nothing_behind() {
    ringlane subscribe logs 'app.*' '#.error' --show-key >seen &
    eventually has_bindings 2
    ringlane publish logs app.error once
    exits 3 ringlane publish logs db.info unheard
    ringlane publish logs $'app.a\tb' tabbed
    eventually prints $'app.error\tonce\napp.a\\x09b\ttabbed' cat seen
    kill -INT $!
    ends 130 $!
    equal "$(ringlane ls --json)" "[]"
    exits 4 ringlane subscribe logs --wait 1ms
}

test_a_subscriber_can_match_headers() {
    ringlane subscribe logs --header kind=pdf -n 1 --json >seen &
    eventually has_bindings 1
    exits 3 ringlane publish logs '' skipped --header kind=zip
    ringlane publish logs key wanted --header kind=pdf
    ends 0 $!
    equal "$(jq -c '[.routing_key, .body]' seen)" '["key","wanted"]'
}

test_a_subscriber_says_what_it_missed_and_ends_with_its_exchange() {
    ringlane subscribe logs --backlog 10 >seen 2>said &
    eventually has_bindings 1
    kill -STOP $!
    eventually grep -q stopped /proc/$!/status
    seq 100 | ringlane publish logs any.key --lines
    ringlane drop logs --exchange
    kill -CONT $!
    ends 3 $!
    seq 91 100 | cmp - seen
    holds said "missed 90 "
}
