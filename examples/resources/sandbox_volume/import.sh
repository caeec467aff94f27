# By its name or its ID.
terraform import sandbox_volume.uploads uploads
