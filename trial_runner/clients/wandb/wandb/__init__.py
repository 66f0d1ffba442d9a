"""What `import wandb` finds inside a trial: the local stand-in, or the installed wandb with the sweep listening in."""

import sys

from _sweep_wandb import SETTINGS

if SETTINGS["mode"] == "both":
    from _sweep_wandb.installed import import_and_listen

    import_and_listen()
else:
    from _sweep_wandb.modules import fill

    fill(sys.modules[__name__])
