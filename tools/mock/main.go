// Command mock serves a vendor's mock on loopback until it is interrupted: "make mock PLATFORM=...".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/support/wait"
	"terraform-provider-sandbox/internal/testing/mock"
	"terraform-provider-sandbox/internal/testing/mock/docker"
	"terraform-provider-sandbox/internal/testing/mock/idyl"
	"terraform-provider-sandbox/internal/testing/mock/porter"
	"terraform-provider-sandbox/internal/testing/mock/railway"
)

func main() {
	idyl.Main()
	executable := flag.String("provider", "", "the provider's binary")
	port := flag.Int("port", 0, "the port on loopback; 0 takes a free one")
	boot := flag.Duration("boot", 500*time.Millisecond, "how long a sandbox takes to boot")
	flag.Parse()
	if err := run(flag.Arg(0), *executable, *port, *boot); err != nil {
		log.Fatal(err)
	}
}

func run(platform, executable string, port int, boot time.Duration) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	directory, err := os.MkdirTemp("", "sandbox-mock")
	if err != nil {
		return err
	}
	machines, err := local.New(local.Config{Directory: filepath.Join(directory, "store"), Executable: executable})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, machines.Purge(context.Background()), os.RemoveAll(directory)) }()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	defer listener.Close()

	core := mock.New(machines)
	defer core.Close()
	core.BootTime = boot
	url := "http://" + listener.Addr().String()
	var handler http.Handler
	var env []string
	switch platform {
	case "railway":
		server := railway.New(core)
		relay, err := server.StartRelay(directory)
		if err != nil {
			return err
		}
		defer relay.Close()
		handler, env = server, append(railway.Env(url), relay.Env()...)
	case "docker":
		handler, env = docker.New(core), docker.Env(url)
	case "porter":
		handler, env = porter.New(core), porter.Env(url)
	case "idyl":
		program, err := os.Executable()
		standIn, installErr := idyl.Install(directory, program)
		if err := errors.Join(err, installErr); err != nil {
			return err
		}
		handler, env = http.NotFoundHandler(), standIn.Env()
	default:
		return fmt.Errorf("there is no mock for %q: use make mock PLATFORM=railway, docker, porter or idyl", platform)
	}
	fmt.Println("# The mock runs until Ctrl-C. In another shell:")
	for _, variable := range append(env, "SANDBOX_PLATFORM="+platform) {
		fmt.Println("export", variable)
	}
	go func() { _ = http.Serve(listener, handler) }()
	for wait.Sleep(ctx, time.Second) == nil {
		core.Advance(0) // Lets lifetimes end between requests.
	}
	return nil
}
