# shellcheck shell=bash
# Bash completion for ckpt(1). The command lists its own verbs and flags (src/cli/base/complete.h),
# and the build fills in the names of the plugin's options.

# _ckpt_offer PREFIX WORD...
_ckpt_offer() {
    mapfile -t COMPREPLY < <(compgen -W "${*:2}" -- "$1")
}

_ckpt_offer_options() {
    mapfile -t COMPREPLY < <(compgen -W "@OPTION_NAMES@" -S = -- "$1")
    compopt -o nospace
}

# _ckpt_value_name FLAG LINE...: FILE for --config, from the line "--config FILE". Or nothing.
_ckpt_value_name() {
    local line
    for line in "${@:2}"; do
        [[ " $line " != *" $1 "* || ${line##* } == -* ]] || echo "${line##* }"
    done
}

_ckpt() {
    local command=${1/#\~/$HOME} tail=$2 words word verb='' flags=() value='' has_flags=true

    # COMP_WORDS is also split at = and :, which options and URLs have. The dot keeps an empty word.
    # shellcheck disable=SC2162 # A backslash is to quote a space.
    read -a words <<<"${COMP_LINE:0:COMP_POINT}."
    local current=${words[-1]%.}

    mapfile -t flags < <("$command" __flags 2>/dev/null)
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ -n $value ]]; then
            value=''
        elif $has_flags && [[ $word == -- ]]; then
            has_flags=false
        elif $has_flags && [[ $word == -* ]]; then
            value=$(_ckpt_value_name "$word" "${flags[@]}")
        elif [[ -z $verb && $word != help ]]; then
            verb=$word
            mapfile -t flags < <("$command" __flags "$word" 2>/dev/null)
        fi
    done
    if $has_flags && [[ -z $value && $current == --*=* ]]; then
        value=$(_ckpt_value_name "${current%%=*}" "${flags[@]}")
        current=${current#*=}
    fi

    # With "-o default" and no reply, Bash completes a local path.
    COMPREPLY=()
    if [[ $value == KEY=VALUE && $current != *=* ]]; then
        _ckpt_offer_options "$tail"
    elif [[ -n $value ]]; then
        [[ $value != FILE && $value != KEY=VALUE ]] || compopt -o default
    elif $has_flags && [[ $current == -* ]]; then
        _ckpt_offer "$current" "$(printf '%s\n' "${flags[@]}" | grep -o -- '--[^ ]*')"
    elif [[ -z $verb ]]; then
        _ckpt_offer "$current" "$("$command" __verbs 2>/dev/null)"
    elif [[ $current != *://* || $current == file://* ]]; then
        compopt -o default
    fi
}

complete -F _ckpt ckpt
