#!/bin/sh
# before_tool_call: guests may delete nothing, and the owner confirms each deletion.
#
#   "careful-delete": { events: ["before_tool_call"], command: "hooks/careful-delete.sh" }
#
# Printing nothing allows the call. Failing in any way denies it.

case "$YABBY_TOOL:$YABBY_ROLE" in
  delete:owner) echo '{ "decision": "ask", "reason": "a deleted file cannot be brought back" }' ;;
  delete:*) echo '{ "decision": "deny", "reason": "only the owner may delete files" }' ;;
esac
