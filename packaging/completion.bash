# shellcheck shell=bash
# Completion for ringlane and ringlane-broker. Commands and options come from their --help.

# Offers the lines of standard input that start with $1. Unlike compgen -W, it expands nothing.
_ringlane_offer() {
    local line
    while IFS= read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("$line")
    done
}

# The words that can follow the command $2, which may be empty, by the help $1.
_ringlane_commands() {
    sed -nE -e "/^(Commands|Verbs):/,/^$/ s/^  ${2:+$2 }([a-z][a-z-]*) .*/\1/p" \
        -e "s/^ +ringlane-broker ${2:+$2 }([a-z][a-z-]*) .*/\1/p" <<<"$1"
}

# What the help $1 calls the value of the option $2; nothing if it takes none.
_ringlane_value() {
    [[ $2 =~ ^--?[a-z-]+$ && $1 =~ [[\ ]$2(,\ --[a-z-]+)?\ ([A-Z][A-Z]+|N)[^a-z] ]] &&
        echo "${BASH_REMATCH[2]}"
}

_ringlane() {
    local program=$1 current=$2 help word value='' command=() store=() operands=0 index
    COMPREPLY=()
    help=$("$program" --help 2>/dev/null)
    for ((index = 1; index < COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if [[ $word == -- ]]; then
            compopt -o default 2>/dev/null
            return 0
        elif [[ $value && $word == = ]]; then
            continue
        elif [[ $value ]]; then
            [[ ${COMP_WORDS[index - 1]} != --store ]] || store=(--store "$word")
            value=
        elif [[ $word == -* ]]; then
            value=$(_ringlane_value "$help" "$word")
        elif _ringlane_commands "$help" "${command[*]}" | grep -qxF -- "$word"; then
            command+=("$word")
            help=$("$program" "${command[@]}" --help 2>/dev/null)
        else
            operands=$((operands + 1))
        fi
    done

    local usage=${help%%$'\n'*}
    if [[ $value == DIR ]]; then
        compopt -o dirnames 2>/dev/null
    elif [[ $value == FILE || (! $value && $current != -* && $usage == *' [FILE] '*) ]]; then
        compopt -o default 2>/dev/null
    elif [[ $value ]]; then
        return 0
    elif [[ $current == -* ]]; then
        _ringlane_offer "$current" < <(grep -oE -- '(^ +|^  -., |\[)--[a-z-]+' <<<"$help" |
            grep -oE -- '--.*' | sort -u)
    elif ((operands == 0)) && [[ $usage =~ ^Usage:[a-z\ -]+(QUEUE|STREAM|NAME|FROM) ]]; then
        # Only names that need no quotes.
        _ringlane_offer "$current" < <("$program" ls --json "${store[@]}" 2>/dev/null |
            grep -oE '"name":"[A-Za-z0-9_./-]+"' | cut -d '"' -f 4)
    elif ((operands == 0)); then
        _ringlane_offer "$current" < <(_ringlane_commands "$help" "${command[*]}")
    fi
    return 0
}

complete -F _ringlane ringlane ringlane-broker
