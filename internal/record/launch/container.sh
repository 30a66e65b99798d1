# shellcheck shell=sh
# Apptainer sources this inside a container, after the image's own settings and before the command.

# Until then, what comes from the host is set aside, and is dropped if a script sets the same name.
mpitrace_forwarded() {
	mpitrace_newline='
'
	mpitrace_value=$mpitrace_newline${__exported_env__-}
	case $mpitrace_value in
	*"$mpitrace_newline$1="*)
		mpitrace_value=${mpitrace_value#*"$mpitrace_newline$1="}
		mpitrace_value=${mpitrace_value%%"$mpitrace_newline"*}
		;;
	*) mpitrace_value= ;;
	esac
}

# In a folder that Apptainer did not build, the presence of this script has turned these steps off.
# shellcheck source=/dev/null
if [ ! -f /.singularity.d/env/99-base.sh ]; then
	if [ -f /environment ]; then . /environment; fi
	if [ -n "${APPTAINER_NAME-}" ]; then . /.inject-apptainer-env.sh; else . /.inject-singularity-env.sh; fi
fi

# With too old a C library, the loader would end every program that is given ours.
mpitrace_preload=/.mpitrace/libmpitrace-preload.so
if [ ! -x /bin/sh ]; then
	echo "mpitrace: warning: the container runs untraced: it has no /bin/sh to try mpitrace's library with: run 'mpitrace exec' inside it" >&2
elif ! mpitrace_value=$(LD_PRELOAD=$mpitrace_preload /bin/sh -c : 2>&1) || [ -n "$mpitrace_value" ]; then
	echo "mpitrace: warning: the container runs untraced: it can't load mpitrace's library. The build of 'make dist' suits glibc 2.28 and later. The loader says: $mpitrace_value" >&2
else
	mpitrace_forwarded LD_PRELOAD
	mpitrace_value=${LD_PRELOAD-$mpitrace_value}
	export LD_PRELOAD="$mpitrace_preload${mpitrace_value:+:$mpitrace_value}"
	mpitrace_forwarded ASAN_OPTIONS
	mpitrace_value=${ASAN_OPTIONS-$mpitrace_value}
	case $mpitrace_value in
	*verify_asan_link_order=*) ;;
	*) export ASAN_OPTIONS="verify_asan_link_order=0${mpitrace_value:+:$mpitrace_value}" ;;
	esac
fi
