#!/bin/sh
# agent:bootstrap: a guest's prompt gets house rules in place of the notes on tools.
#
#   "guest-welcome": { events: ["agent:bootstrap"], command: "hooks/guest-welcome.sh" }
#
# A name set to null drops that file. Text replaces the file, or adds it if there is none.
# Print the same for the same session: any change here empties the model's cache.

if [ "$YABBY_AUDIENCE" = guest ]; then
  cat <<'JSON'
{
  "files": {
    "TOOLS.md": null,
    "GUESTS.md": "You are talking to a guest. Be brief, and make no promise on the owner's behalf."
  }
}
JSON
fi
