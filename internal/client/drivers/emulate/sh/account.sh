# Prints the uid, gid, setpriv's option for groups, and home of a name, uid or uid:gid.
account() (
  name=${1%%:*} gid=0 groups=--clear-groups home=/
  uid=$name
  while IFS=: read -r n _ u g _ h _; do
    case $name in "$n" | "$u") uid=$u gid=$g groups=--init-groups home=$h && break ;; esac
  done </etc/passwd
  case $1 in *:*)
    gid=${1#*:} groups=--clear-groups
    while IFS=: read -r n _ g _; do [ "$n" != "$gid" ] || gid=$g; done </etc/group ;;
  esac
  case $uid$gid in *[!0-9]*)
    echo "the sandbox has no user or group \"$1\": use one that its image has, add it in a sandbox_template, or give a number" >&2
    exit 1 ;;
  esac
  echo "$uid $gid $groups $home"
)
