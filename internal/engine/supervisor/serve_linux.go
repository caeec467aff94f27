package supervisor

import (
	"context"
	"errors"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wire"
)

func (s *supervisor) greeting() wire.Greeting {
	capabilities := []wire.Capability{capabilityIdleAction, capabilityAnyEgress, capabilityRedirects, capabilityDurability, capabilityPreviews}
	for _, runtime := range s.runtimes {
		capabilities = append(capabilities, isolationCapability(runtime.Isolation()))
	}
	return wire.Greeting{Capabilities: capabilities}
}

func (s *supervisor) serve(conn *wire.Conn, onCall func()) {
	defer conn.Close()
	done, accepted := s.work.tryBegin()
	if !accepted {
		return
	}
	defer done()
	onCall()
	if wire.Put(conn, s.greeting()) != nil {
		return
	}
	switch call, err := wire.GetRequest[request](conn); {
	case err != nil:
		conn.Fail(err)
	case call.Lock != "":
		s.serveLock(conn, call.Lock)
	case call.HoldPeers != "":
		s.serveHold(conn, call.HoldPeers)
	case call.Create != nil:
		s.serveCreate(conn, *call.Create)
	default:
		answer, err := s.dispatch(conn, call)
		respond(conn, answer, err)
	}
}

func respond(conn *wire.Conn, answer reply, err error) {
	if err != nil {
		conn.Fail(err)
	} else {
		_ = wire.Put(conn, answer)
	}
}

// serveLock holds a lock until the caller hangs up.
func (s *supervisor) serveLock(conn *wire.Conn, name string) {
	ctx, hungUp := context.WithCancel(context.Background())
	go func() {
		conn.AwaitClose()
		hungUp()
	}()
	if unlock, err := s.locks.Lock(ctx, name); err == nil {
		defer unlock()
		respond(conn, reply{}, nil)
		<-ctx.Done()
	}
}

// serveHold makes peers' new connections to a sandbox wait until the caller hangs up.
func (s *supervisor) serveHold(conn *wire.Conn, id string) {
	release := func() {}
	err := s.change(id, func(box *sandbox) error {
		if box.running != nil {
			release = box.running.connections.attachment.HoldPeers()
		}
		return nil
	})
	defer release()
	respond(conn, reply{}, err)
	conn.AwaitClose()
}

// serveCreate deletes the new sandbox if its creator hangs up without confirming it, since no state will know it.
func (s *supervisor) serveCreate(conn *wire.Conn, creation Creation) {
	record, err := s.create(creation)
	if respond(conn, reply{Sandbox: record, AwaitsConfirmation: true}, err); err != nil {
		return
	}
	if _, err = wire.GetRequest[confirmation](conn); err == nil {
		if err := driver.IgnoreNotFound(s.change(record.ID, s.confirm)); err != nil {
			conn.Fail(err)
			return
		}
		err = wire.Put(conn, reply{}) // The creator may have died during the wait for the disk.
	}
	if err != nil {
		report(record.ID, "deleting", s.delete(record.ID))
	}
}

func (s *supervisor) dispatch(conn *wire.Conn, call request) (answer reply, err error) {
	switch {
	case call.Resume != nil:
		err = s.resume(*call.Resume)
	case call.Update != nil:
		err = s.update(*call.Update)
	case call.Delete != "":
		err = s.delete(call.Delete)
	case call.Capture != nil:
		answer.Checkpoint, err = s.capture(*call.Capture)
	case call.Rename != nil:
		err = s.renameCheckpoint(*call.Rename)
	case call.DeleteCheckpoint != "":
		err = s.deleteCheckpoint(call.DeleteCheckpoint)
	case call.ImportLayer != "":
		err = s.disks.Import(call.ImportLayer, conn.Body())
	case call.AssembleImage != nil:
		answer.Layers, err = s.disks.Assemble(call.AssembleImage)
	case call.Clean:
		err = errors.Join(s.dropCachedSteps(0), s.disks.DropCaches())
	case call.Reconfigure != nil:
		err = s.reconfigure(*call.Reconfigure)
	case call.SaveVolume != nil:
		err = s.saveVolume(*call.SaveVolume)
	case call.DeleteVolume != "":
		err = s.deleteVolume(call.DeleteVolume)
	default:
		err = driver.ErrOutdated
	}
	return answer, err
}
