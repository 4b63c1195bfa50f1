# Sorts the checkout's files by language, for format and lint.  FILES narrows them.

c_files=()
perl_files=()
shell_files=()

find_sources() {
	local roots file

	read -ra roots <<<"${FILES:-src test .ci}"
	for file in "${roots[@]}"; do
		[[ -e $file ]] || die "there is no file \"$file\""
	done
	while read -r file; do
		case $file in
			*.[ch]) c_files+=("$file") ;;
			*.p[lm]) perl_files+=("$file") ;;
			*.sh) shell_files+=("$file") ;;
			*) [[ $(head -c 19 "$file" | tr -d '\0') != '#!/usr/bin/env bash' ]] ||
				shell_files+=("$file") ;;
		esac
	done < <(find "${roots[@]}" -type f ! -name '*.o' | sort)
}
