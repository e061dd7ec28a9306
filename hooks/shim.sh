#!/bin/sh
# Charter's @HOOK@ hook.
# The hook that was here before still runs, from the folder beside this one that ends in ".charter".
# `charter hooks uninstall` puts it back.
charter_hook=@HOOK@
charter_folder=${0%/*}
charter_folder=${charter_folder%.charter}
if [ -r "$charter_folder/../charter/hooks/run.sh" ]; then
	. "$charter_folder/../charter/hooks/run.sh"
elif [ -x "$charter_folder.charter/$charter_hook" ]; then
	"$charter_folder.charter/$charter_hook" "$@" || exit
fi
# End of Charter's hook. Lines added below are kept.
