"""What scenes are built from: CAD parts, meshes, generated shapes, textures and HDRIs."""
