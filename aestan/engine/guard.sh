#!/bin/sh
# cmdstanpy runs this in place of a compiled program, so that the program never outlives Python.
# The job's folder, found from the data argument, holds a link to the program and a FIFO that Python keeps open.
# However Python dies, even by SIGKILL, `read` returns and the program is killed.
for argument; do
  case $argument in file=*/data.json) job=${argument#file=} && job=${job%/data.json} ;; esac
done
# Opening for writing too, for a moment, keeps this from waiting for a Python that has already gone.
exec 4<>"$job/alive" 3<"$job/alive" 4>&-
# A file, which Python can read for progress while cmdstanpy waits.
"$job/program" "$@" >"$job/$$.console" 2>&1 3<&- &
program=$!
(read -r _ <&3; kill -KILL "$program") >/dev/null 2>&1 &
watcher=$!
wait "$program"
status=$?
kill -KILL "$watcher" 2>/dev/null
wait 2>/dev/null
command -p cat "$job/$$.console"
exit "$status"
