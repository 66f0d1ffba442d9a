# Completion of sweep in bash. Where sweep offers nothing, bash offers file names.
_sweep() {
  mapfile -t COMPREPLY < <(sweep --complete "${COMP_WORDS[@]:1:COMP_CWORD}" | cut -f1)
}
complete -o default -F _sweep sweep
