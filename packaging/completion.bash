# shellcheck shell=bash
# Completes gputwin's commands and options from its own --help. In zsh, run `autoload bashcompinit; bashcompinit` first.

_gputwin() {
  local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} command=() choices=
  ((COMP_CWORD > 1)) && command=("${COMP_WORDS[1]}")
  [[ $COMP_CWORD -gt 2 && ${COMP_WORDS[1]} == calibrate ]] && command+=("${COMP_WORDS[2]}")
  local help
  help=$("$program" "${command[@]}" --help 2>/dev/null)
  if [[ $word == -* ]]; then
    choices=$(grep -E '^ +-' <<<"$help" | cut -c1-30 | grep -oE -- '--[a-z-]+')
  elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == list ]]; then
    choices=$(grep -oE '\{[a-z,]+\}' <<<"$help" | tr '{},' ' ')
  else
    choices=$(sed -n '/^subcommands:/I,/^$/p' <<<"$help" | grep -oE '^  [a-z-]+')
  fi
  # With nothing to offer, the shell completes file names.
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _gputwin gputwin
