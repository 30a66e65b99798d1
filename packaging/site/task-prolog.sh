#!/bin/sh
# Slurm's TaskProlog, which turns on site mode for every batch script and every task of srun.
# It finds the installation from its own place, so name it, link to it or call it. In a copy, set prefix.
# It always succeeds, since Slurm ends a task whose prolog fails.
here=$(PATH=/usr/bin:/bin readlink -f "$0" 2>/dev/null) # PATH is the job's
prefix=${here%/share/mpitrace/*}
preload=$prefix/lib/mpitrace/libmpitrace-preload.so

case ${MPITRACE_ENABLED-} in off | no | false | 0) exit 0 ;; esac
# "mpitrace --", the module or this script has been here before.
case ${LD_PRELOAD-} in *libmpitrace-preload.so*) exit 0 ;; esac
# The loader would complain in every process of a library that it can't find.
case $preload in *[\ :\$]*) exit 0 ;; esac
[ -r "$preload" ] || exit 0

printf 'export LD_PRELOAD=%s\n' "$preload${LD_PRELOAD:+:$LD_PRELOAD}"
exit 0
