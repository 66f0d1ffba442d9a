#compdef sweep
_sweep() {
  local -a offers=(${(f)"$(sweep --complete "${(@)words[2,CURRENT]}")"})
  offers=("${(@)offers/$'\t'/:}")
  if ((${#offers})); then _describe sweep offers; else _files; fi
}
# From $fpath this file is the body of _sweep; from `source` it is not.
if [[ ${funcstack[1]} == _sweep ]]; then _sweep "$@"; else compdef _sweep sweep; fi
