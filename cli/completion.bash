# shellcheck shell=bash
# Completes tluforge's commands and options from its own help, and otherwise file names.

_tluforge() {
    local typed=${COMP_WORDS[COMP_CWORD]} words
    if ((COMP_CWORD == 1)); then
        words="$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p') --help --version"
    elif [[ $typed == -* ]]; then
        words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$typed")
}

complete -o default -F _tluforge tluforge
