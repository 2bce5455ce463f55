#!/bin/sh
# before_prompt_build: tells the agent, with each of its owner's messages, how full the disk is.
#
#   "disk-space": { events: ["before_prompt_build"], command: "hooks/disk-space.sh" }
#
# The text travels with the message, so it may change on every turn at no cost to the cache.
set -eu

if [ "$YABBY_AUDIENCE" = owner ]; then
  used=$(df -P "$YABBY_WORKSPACE" | awk 'NR == 2 { print $5 }')
  printf '{ "prependContext": "The disk is %s full." }\n' "$used"
fi
