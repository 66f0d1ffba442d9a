# Completion of sweep in fish. Where sweep offers nothing, fish offers file names.
function __sweep_offers
    set -l typed (commandline --current-process --cut-at-cursor --tokenize)
    set -l current (commandline --current-token --cut-at-cursor)
    sweep --complete $typed[2..-1] "$current"
end
complete --command sweep --condition '__sweep_offers | string length --quiet' --no-files --arguments '(__sweep_offers)'
