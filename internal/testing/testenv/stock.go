package testenv

import (
	"fmt"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The images here are laid out as the official ones are, from the host's Debian packages, since no test may download them.

const accounts = "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n"

func stockBase(t testing.TB) []Member {
	return append(Programs(t, "sh", "cat", "ls", "id", "chown", "chmod", "rm", "sleep", "setpriv", "env", "mv", "stat"), Dir("tmp", 0o1777, 0))
}

func withAccount(name, home string) []Member {
	return []Member{
		File("etc/passwd", accounts+name+":x:999:999::"+home+":/bin/sh\n"), File("etc/group", "root:x:0:\nnogroup:x:65534:\n"+name+":x:999:\n"),
	}
}

func requireHostFile(t testing.TB, pattern, debianPackage string) string {
	t.Helper()
	found, _ := filepath.Glob(pattern)
	if len(found) == 0 {
		t.Skipf("it needs Debian's %s package on the host, since no test may download it", debianPackage)
	}
	return found[len(found)-1]
}

const postgresEntrypoint = `#!/bin/sh
set -e
if [ "$(id -u)" = 0 ]; then
  chown -R postgres "$PGDATA" && chmod 700 "$PGDATA"
  exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
fi
if [ ! -s "$PGDATA/PG_VERSION" ]; then
  printf '%s\n' "${POSTGRES_PASSWORD:?set it}" > /tmp/password
  initdb --pwfile /tmp/password --auth-local trust --auth-host md5 --no-locale --encoding UTF8 --no-sync && rm /tmp/password
  echo "host all all all md5" >> "$PGDATA/pg_hba.conf"
  echo "listen_addresses = '*'" >> "$PGDATA/postgresql.conf"
fi
exec "$@"
`

// Postgres has an entrypoint that drops privileges, a VOLUME and a STOPSIGNAL.
func Postgres(t testing.TB) v1.Image {
	t.Helper()
	const data = "/var/lib/postgresql/data"
	home := filepath.Dir(filepath.Dir(requireHostFile(t, "/usr/lib/postgresql/*/bin/initdb", "postgresql")))
	return Image(t, v1.Config{
		Entrypoint: []string{"docker-entrypoint.sh"}, Cmd: []string{"postgres"}, StopSignal: "SIGINT", Volumes: map[string]struct{}{data: {}},
		Env: []string{"PATH=/usr/local/bin:/bin:" + home + "/bin", "PGDATA=" + data, "PGOPTIONS=-c password_encryption=md5"},
	}, stockBase(t), HostFiles(t, home+"/bin/initdb", home+"/bin/postgres", home+"/bin/psql", home+"/bin/pg_isready",
		home+"/lib/plpgsql.so",
		home+"/lib/dict_snowball.so",
		"/usr/share/postgresql/"+filepath.Base(home)+"/[^em]*", "/usr/share/postgresql/*/extension/plpgsql*", "/usr/share/zoneinfo/UTC"),
		append(withAccount("postgres", "/var/lib/postgresql"), File("usr/local/bin/docker-entrypoint.sh", postgresEntrypoint),
			Dir(data[1:], 0o1777, 999), Dir("var/run/postgresql", 0o3777, 999)))
}

const redisEntrypoint = `#!/bin/sh
set -e
[ "${1#-}" = "$1" ] || set -- redis-server "$@"
if [ "$(id -u)" = 0 ]; then
  chown redis .
  exec setpriv --reuid redis --regid redis --clear-groups "$0" "$@"
fi
exec "$@" --protected-mode no
`

// Redis has an entrypoint that takes options, a WORKDIR and a HEALTHCHECK.
func Redis(t testing.TB) v1.Image {
	t.Helper()
	server := requireHostFile(t, "/usr/bin/redis-server", "redis-server")
	return Image(t, v1.Config{
		Entrypoint: []string{"docker-entrypoint.sh"}, Cmd: []string{"redis-server"}, WorkingDir: "/data",
		Volumes:     map[string]struct{}{"/data": {}},
		Healthcheck: &v1.HealthConfig{Test: []string{"CMD-SHELL", `[ "$(redis-cli ping)" = PONG ]`}},
	}, stockBase(t), Programs(t, server, "/usr/bin/redis-cli"),
		append(withAccount("redis", "/data"), File("usr/local/bin/docker-entrypoint.sh", redisEntrypoint), Dir("data", 0o755, 999)))
}

const nginxConf = `user nginx;
error_log /var/log/nginx/error.log notice;
pid /tmp/nginx.pid;
events {}
http {
  access_log /var/log/nginx/access.log;
  include /etc/nginx/conf.d/*.conf;
}
`

// Nginx has logs that are links to /dev/stdout, workers of another user, and a STOPSIGNAL.
func Nginx(t testing.TB) v1.Image {
	t.Helper()
	return Image(t, v1.Config{
		Entrypoint: []string{"/docker-entrypoint.sh"}, Cmd: []string{"nginx", "-g", "daemon off;"}, StopSignal: "SIGQUIT",
	}, stockBase(t), Programs(t, requireHostFile(t, "/usr/sbin/nginx", "nginx-light")), append(withAccount("nginx", "/nonexistent"),
		File("docker-entrypoint.sh", "#!/bin/sh\nexec \"$@\"\n"), File("etc/nginx/nginx.conf", nginxConf), Dir("var/lib/nginx", 0o755, 0),
		File("etc/nginx/conf.d/default.conf", `server { listen 80; return 200 "Welcome to nginx\n"; }`),
		Link("var/log/nginx/access.log", "/dev/stdout"), Link("var/log/nginx/error.log", "/dev/stderr")))
}

// Python has pip, and already has the packages that the preview example asks it for.
func Python(t testing.TB) v1.Image {
	t.Helper()
	const packages = "/usr/lib/python3/dist-packages/"
	patterns := []string{"/usr/lib/python3.*/*.py", "/usr/lib/python3.*/[a-z_]*[a-z3]"}
	for _, name := range []string{"pip", "pg8000", "redis"} {
		requireHostFile(t, packages+name, "python3-"+name)
	}
	for _, name := range []string{"pip", "pg8000", "redis", "six", "packaging", "deprecated", "wrapt", "async_timeout", "scramp",
		"asn1crypto", "*dateutil"} {
		patterns = append(patterns, packages+name+"*")
	}
	return Image(t, v1.Config{Cmd: []string{"python3"}, Env: []string{"PIP_NO_INDEX=1"}}, stockBase(t),
		HostFiles(t, append(patterns, "/usr/bin/python3", "/usr/bin/pip")...),
		withAccount("app", "/"))
}

// PreviewImages are the references of the images that the preview example runs.
type PreviewImages struct{ Postgres, Redis, Python, Nginx string }

// PushPreviewImages puts them in a registry.
func PushPreviewImages(t testing.TB, registry *Registry) PreviewImages {
	t.Helper()
	return PreviewImages{
		registry.PushImage(t, "postgres", Postgres(t)), registry.PushImage(t, "redis", Redis(t)),
		registry.PushImage(t, "python", Python(t)), registry.PushImage(t, "nginx", Nginx(t)),
	}
}

// Variable returns the entry of an environment that makes the example use them.
func (i PreviewImages) Variable() string {
	return fmt.Sprintf(`TF_VAR_images={ postgres = %q, redis = %q, python = %q, nginx = %q }`, i.Postgres, i.Redis, i.Python, i.Nginx)
}
