package provider

import (
	"cmp"
	"os"
	"path/filepath"
)

// Terraform tells a provider that a create is a replacement only while it plans, and passes nothing of that on to the
// apply. Under create_before_destroy, a replaced template would then find its own old build in the cache. So the plan
// leaves a note in the working directory's data directory. One whose plan is never applied costs one needless build.

// plannedRecipeKey holds a template's ID in private state, from the plan of its update to that of its replacement.
const plannedRecipeKey = "planned_recipe"

func rebuildNote(id string) string {
	return filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), "sandbox-rebuild-"+id)
}

func noteRebuild(id string) error { return os.WriteFile(rebuildNote(id), nil, 0o644) }

func rebuildNoted(id string) bool {
	_, err := os.Stat(rebuildNote(id))
	return err == nil
}
