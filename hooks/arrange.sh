# Installs and removes the shims in a hooks directory. It is in shell so that hooks can self-repair without Python.
#
#   arrange.sh install DIR        install a shim for every hook, and save any existing hook
#   arrange.sh mend DIR           like install, but do not restore a shim that the user deleted
#   arrange.sh add DIR HOOK       install the shim for HOOK
#   arrange.sh uninstall DIR      remove the shims and restore the saved hooks
set -eu
action=$1
charter_folder=$2
scripts=${0%/*}
. "$scripts/folder.sh"

# Concurrent invocations could save a shim over the user's hook.
acquire_lock() {
	lock_dir=$common_dir/charter-hooks.lock
	wait_seconds=0
	until mkdir "$lock_dir" 2>/dev/null; do
		# A hook never waits. A command waits 3 seconds, then treats the lock as stale.
		case $action in mend | add) exit 0 ;; esac
		if [ ! -d "$lock_dir" ] || [ "$wait_seconds" = 3 ]; then
			mkdir -p "$lock_dir"
			break
		fi
		sleep 1
		wait_seconds=$((wait_seconds + 1))
	done
	trap 'rm -rf "$lock_dir"' EXIT
	trap 'exit 1' HUP INT TERM
}

# Prints the marker by which lefthook or the pre-commit framework recognizes its own script.
get_manager_marker() {
	if is_framework_script "$1"; then
		sed -n 's/^# ID: //p' "$1"
	elif grep -qs '^call_lefthook run' "$1"; then
		echo LEFTHOOK
	fi
}

# restore_hook SHIM HOOK: replaces SHIM, which a tool may have renamed, with the saved HOOK.
restore_hook() {
	appended_lines=$(sed -e "1,/^# End of Charter's hook/d" -e '/^exit # Charter/d' "$1")
	if [ -n "$appended_lines" ]; then
		if ! path_exists "$saved_dir/$2"; then
			mkdir -p "$saved_dir"
			echo '#!/bin/sh' >"$saved_dir/$2"
			chmod +x "$saved_dir/$2"
		fi
		if [ -L "$saved_dir/$2" ]; then
			# The symlink's target may be shared.
			printf '%s\n' "$appended_lines" >>"$charter_folder/$2.added"
		else
			[ -z "$(tail -c 1 "$saved_dir/$2")" ] || echo >>"$saved_dir/$2"
			printf '%s\n' "$appended_lines" >>"$saved_dir/$2"
		fi
	fi
	if path_exists "$saved_dir/$2"; then mv -f "$saved_dir/$2" "$1"; else rm -f "$1"; fi
}

# Moves a saved file back to the hooks directory, under another name if its own is taken.
restore_file() {
	target=$charter_folder/$1
	while path_exists "$target"; do target=$target.replaced; done
	mv "$saved_dir/$1" "$target"
}

uninstall_shim() {
	for file in "$charter_folder/$1" "$charter_folder/$1.legacy" "$charter_folder/$1".*; do
		if is_shim "$file" "$1"; then restore_hook "$file" "$1"; fi
	done
	path_exists "$saved_dir/$1" || return 0
	# The shim was overwritten or deleted. Delete the saved hook only if it is generated or a duplicate.
	if [ -n "$(get_manager_marker "$saved_dir/$1")" ] || cmp -s "$saved_dir/$1" "$charter_folder/$1"; then
		rm -f "$saved_dir/$1"
	else
		restore_file "$1"
	fi
}

install_shim() {
	find_shim_path "$1"
	if is_shim "$shim_path" "$1"; then
		[ -x "$shim_path" ] || [ "$action" = mend ] || chmod +x "$shim_path"
		return
	fi
	if [ "$action" = mend ] && ! path_exists "$charter_folder/$1" && [ -z "$(get_manager_marker "$saved_dir/$1")" ]; then
		return
	fi
	uninstall_shim "$1"
	find_shim_path "$1"
	sed "s/@HOOK@/$1/" "$scripts/shim.sh" >"$lock_dir/shim"
	chmod +x "$lock_dir/shim"
	if path_exists "$shim_path"; then
		# With its marker, the manager overwrites or removes the shim as it would its own script. Otherwise it
		# would move the shim onto its backup of the user's hook. It may do so while the shim runs, hence `exit`.
		marker=$(get_manager_marker "$shim_path")
		[ -z "$marker" ] || echo "exit # Charter stands in for $marker" >>"$lock_dir/shim"
		mkdir -p "$saved_dir"
		mv "$shim_path" "$saved_dir/$1"
	fi
	mv "$lock_dir/shim" "$shim_path"
}

remove_saved_dir() {
	[ -d "$saved_dir" ] || return 0
	for file in "$saved_dir"/* "$saved_dir"/.[!.]*; do
		if [ -L "$file" ]; then
			rm "$file"
		elif [ -e "$file" ]; then
			# A saved hook created this file in its own directory.
			restore_file "${file##*/}"
		fi
	done
	rmdir "$saved_dir"
}

# A relative core.hooksPath survives a move but works only in the main worktree. An absolute one is set too,
# conditional on the repository's location: a stale path would disable the user's own hooks.
write_redirect() {
	location=$(CDPATH='' cd -P "$common_dir" && pwd)
	pattern=$(printf '%s\n' "$location" | sed 's/[][*?\\]/\\&/g')
	git config --file "$lock_dir/relative.config" core.hooksPath .git/charter-hooks
	git config --file "$lock_dir/absolute.config" core.hooksPath "$location/charter-hooks"
	git config --file "$lock_dir/redirect.config" 'includeIf.gitdir:**/.git.path' relative.config
	git config --file "$lock_dir/redirect.config" "includeIf.gitdir:$pattern.path" absolute.config
	git config --file "$lock_dir/redirect.config" "includeIf.gitdir:$pattern/worktrees/.path" absolute.config
	printf '%s\n' "$location" >"$lock_dir/location"
	mv -f "$lock_dir"/*.config "$lock_dir/location" "$settings_dir"
}

acquire_lock
case $action in
install | mend)
	for hook in $shimmed_hooks; do install_shim "$hook"; done
	if [ -d "$saved_dir" ]; then link_siblings; fi
	if is_redirected; then write_redirect; fi
	;;
add)
	install_shim "$3"
	;;
uninstall)
	for hook in $shimmed_hooks $on_demand_hooks; do uninstall_shim "$hook"; done
	remove_saved_dir
	;;
esac
