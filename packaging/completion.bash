# shellcheck shell=bash
# Completion for lucid, mpiexec and mpirun. The options come from each command's --help.

_lucid_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

_lucid_offer_options() {
    _lucid_offer "$("$@" --help 2>/dev/null | grep -oP '(^|[ [])\K--?[a-z][-a-z]*' | sort -u)"
}

_lucid_offer_settings() {
    _lucid_offer "$("$1" vars 2>/dev/null | sed -n 's/^  lucid_\(\w*\) (setting.*/\1=/p')"
    compopt -o nospace 2>/dev/null
}

_lucid() {
    local lucid=${1/#\~/$HOME}
    if ((COMP_CWORD == 1)); then
        _lucid_offer "$("$lucid" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
    elif [[ $2 == -* ]]; then
        _lucid_offer_options "$lucid" "${COMP_WORDS[1]}"
    elif [[ ${COMP_WORDS[1]} == set ]] && ((COMP_CWORD > 2)); then
        _lucid_offer_settings "$lucid"
    fi
}

_lucid_mpiexec() {
    local mpiexec=${1/#\~/$HOME}
    if [[ $3 == --set ]]; then
        _lucid_offer_settings "$(dirname "$(realpath "$(type -P "$mpiexec")")")/lucid"
    elif [[ $2 == -* ]]; then
        _lucid_offer_options "$mpiexec"
    fi
}

# If these functions offer nothing, the shell completes file names.
complete -o default -F _lucid lucid
complete -o default -F _lucid_mpiexec mpiexec mpirun mpiexec.lucid mpirun.lucid
