# shellcheck shell=sh
# A check's shell sources this, before its command, to attach the hooks in $COASE_HOOKS.

export PATH="$COASE_HOOKS/bin:$PATH"
export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$COASE_HOOKS"
export NODE_OPTIONS="--require \"$COASE_HOOKS/coase_hooks/node_startup.cjs\" $NODE_OPTIONS"
export GRADLE_OPTS="$GRADLE_OPTS -Dorg.gradle.configuration-cache=false"

# A command may replace PYTHONPATH, so the checkout's environments also load the hooks themselves.
for coase_venv in .venv venv ./*/.venv "$COASE_REPORTS/../venv"; do
    for coase_site in "$coase_venv"/lib/*/site-packages; do
        if [ -d "$coase_site" ] && [ ! -e "$coase_site/coase.pth" ]; then
            ln -sf "$COASE_HOOKS/coase.pth" "$coase_site" 2>/dev/null
        fi
    done
done

# Only in the checkout's own Gradle folder, not in one that the user passed.
case $GRADLE_USER_HOME in "${COASE_HOOKS%/*/*}"/*)
    if [ ! -e "$GRADLE_USER_HOME/init.d/coase.gradle" ]; then
        mkdir -p "$GRADLE_USER_HOME/init.d"
        ln -sf "$COASE_HOOKS/coase_hooks/gradle.gradle" "$GRADLE_USER_HOME/init.d/coase.gradle"
    fi
esac
