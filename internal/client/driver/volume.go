package driver

import (
	"context"
	"time"
)

// Volume is storage that outlives sandboxes.
type Volume struct {
	ID        string
	Name      string // Unique in the scope.
	Labels    map[string]string
	Size      int64 // Bytes to claim, where a platform needs to be told.
	CreatedAt time.Time
}

// Mount puts a volume in a sandbox.
type Mount struct {
	VolumeID string `json:"volume_id"`
	Path     string `json:"path"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// Volumes keeps volumes.
type Volumes interface {
	// CreateVolume returns ErrNameTaken, or else the ID of any volume that it may have made.
	CreateVolume(ctx context.Context, volume Volume) (Volume, error)
	// Volume returns ErrNotFound only on proof of absence.
	Volume(ctx context.Context, id string) (Volume, error)
	ListVolumes(ctx context.Context) ([]Volume, error)
	// DeleteVolume refuses a volume that a sandbox mounts. A missing one is no error.
	DeleteVolume(ctx context.Context, id string) error
}

// VolumeUpdater changes a volume's labels and size and, if FeatureVolume is InPlace, its name. Without it, only state holds the labels.
type VolumeUpdater interface {
	UpdateVolume(ctx context.Context, volume Volume) error
}
