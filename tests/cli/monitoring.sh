# shellcheck shell=bash
# Metrics, the example alerts, and request logging.

docs=$(dirname "${BASH_SOURCE[0]}")/../../docs

use_a_bit_of_everything() {
    ringlane create jobs --dead-letter failed --max-messages 3
    printf 'a\nb\nc\n' | ringlane put jobs --lines
    exits 4 ringlane put jobs d --no-wait
    ringlane take jobs >/dev/null
    printf 'a\nb\n' | ringlane append log --lines
    ringlane group create log readers
    ringlane append log c
    ringlane exchange news --type fanout
    exits 3 ringlane publish news key body
}

test_metrics_tell_what_happened() {
    exits 3 ringlane metrics
    use_a_bit_of_everything
    exits 0 ringlane metrics
    promtool check metrics <out
    holds out 'ringlane_queue_messages{queue="jobs",state="ready"} 2'
    holds out 'ringlane_queue_calls_total{queue="jobs",verb="ack",outcome="ok"} 1'
    holds out 'ringlane_queue_calls_total{queue="jobs",verb="put",outcome="full"} 1'
    holds out 'ringlane_queue_wait_seconds_count{queue="jobs"} 1'
    holds out 'ringlane_queue_dead_letter_info{queue="failed",source="jobs"} 1'
    holds out "ringlane_group_lag_entries{stream=\"log\",group=\"readers\"} $(
        ringlane group ls log --json | jq '.[0].lag'
    )"
    holds out 'ringlane_exchange_publishes_total{exchange="news",outcome="unroutable"} 1'
    holds out 'ringlane_log_sync_seconds{quantile="0.99"} '

    local name
    while read -r name; do
        holds "$docs/monitoring.md" "\`$name\`"
    done < <(sed -n 's/^# TYPE ringlane_\([a-z_]*\) .*/\1/p' out)
    equal "$(ringlane metrics --vhost / | sed '/^#/d; /{vhost="\/"/d')" ""
    exits 2 ringlane metrics --json
}

test_any_names_give_valid_and_distinct_series() {
    local name names=($'\xff' $'\xfe' '\xff' '\x5cxff' '"' "\\" $'\n' '\n' 'é' $'\xc3' 'a"} 1'
        $'\xed\xa0\x80' $'\xf4\x90\x80\x80' $'\xc0\x80')
    for name in "${names[@]}"; do
        ringlane create "$name" --memory
    done
    exits 0 ringlane metrics
    promtool check metrics <out
    equal "$(grep '^ringlane_queue_consumers' out | sort -u | wc -l)" ${#names[@]}
    holds out '{queue="é"}'
}

test_the_example_alerts_fire_and_name_real_metrics() {
    promtool check rules --lint-fatal "$docs/examples/alerts.yml"
    promtool test rules "$docs/examples/alerts_test.yml"
    use_a_bit_of_everything
    exits 0 ringlane metrics
    local name
    while read -r name; do
        holds out "# TYPE $name "
    done < <(grep -o 'ringlane_[a-z_]*' "$docs/examples/alerts.yml" | grep -v '_link_')
}

test_a_traced_queue_is_logged_without_bodies() {
    local name=$'odd\n"\xff'
    exits 0 ringlane put "$name" secret
    equal "$(cat err)" ""
    ringlane trace "$name"
    equal "$(ringlane stat "$name" --json | jq .traced)" true
    lose_the_memory

    exits 0 ringlane take "$name" --json
    equal "$(jq -cs 'map([.verb, .outcome, .size, .body])' err)" \
        '[["take","ok",6,null],["ack","ok",6,null]]'
    equal "$(jq -r .id err | uniq)" "$(jq -r .id out)"
    equal "$(jq -r .queue err | uniq)" 'odd\x0a"\xff'

    ringlane trace "$name" --off
    exits 0 ringlane put "$name" secret
    equal "$(cat err)" ""
    exits 3 ringlane trace missing
}

test_one_command_can_be_traced_with_its_bodies() {
    exits 0 ringlane put jobs $'a\tb' --trace --trace-bodies
    equal "$(jq -r '"\(.verb) \(.body)"' err)" 'put a\x09b'
}
