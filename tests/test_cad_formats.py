"""CAD files as exporters really write them."""

import base64
import io
import json
import re
import struct
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

import absynth_dsl as absynth
from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry.mesh import Mesh
from stage import DATA, ROOT, needs_data, world_vertices

BOX = trimesh.creation.box([10, 20, 30])
HANDED = trimesh.convex.convex_hull([[0, 0, 0], [10, 0, 0], [0, 20, 0], [0, 0, 30]])
U = [(0, 0), (30, 0), (30, 20), (20, 20), (20, 10), (10, 10), (10, 20), (0, 20)]  # 500 mm², and 120 mm around
U_POINTS = [(x, y, z) for z in (0, 15) for x, y in U]
U_FACES = [[*range(7, -1, -1)], [*range(8, 16)], *([n, (n + 1) % 8, (n + 1) % 8 + 8, n + 8] for n in range(8))]


def mesh_of(path, unit="mm"):
    [model] = cad.load_models(path, unit)
    return Mesh.load(model.mesh_path)


def measures(mesh):
    """The area, and the volume, which is right only if every face points outwards."""
    own = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    return own.area, own.volume


def colors(mesh):
    return {tuple(color) for color in mesh.colors.reshape(-1, 3).tolist()}


def sizes(path, unit="mm"):
    return {model.part: tuple(np.round(model.size_mm, 2)) for model in cad.load_models(path, unit, split=True)}


def lines(rows, start=""):
    return "".join(f"{start}{' '.join(map(str, row))}\n" for row in rows)


def obj(points, faces, first=1):
    return lines(points, "v ") + lines((np.add(face, first) for face in faces), "f ")


def counted(faces):
    return lines([len(face), *face] for face in faces)


def ply_header(form, face_properties=""):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    faces = f"element face {len(U_FACES)}\nproperty list uchar int vertex_indices\n{face_properties}"
    return f"ply\nformat {form} 1.0\nelement vertex 16\n{axes}{faces}end_header\n"


def binary_ply(order, wedges=False):
    form = {"<": "binary_little_endian", ">": "binary_big_endian"}[order]
    content = ply_header(form, "property list uchar float texcoord\n" * wedges).encode()
    content += np.array(U_POINTS, f"{order}f4").tobytes()
    for face in U_FACES:
        content += struct.pack(f"{order}B{len(face)}i", len(face), *face)
        content += struct.pack(f"{order}B{2 * len(face)}f", 2 * len(face), *[0.5] * 2 * len(face)) * wedges
    return content


U_OBJ = obj(U_POINTS, U_FACES)
CHANNELS = {
    "plain.obj": U_OBJ,
    "tabs.obj": U_OBJ.replace(" ", "\t"),
    "bom.obj": "\ufeff" + U_OBJ,
    "windows.obj": ("# Größe\n" + U_OBJ).replace("\n", "\r\n").encode("cp1252"),
    "continued.obj": U_OBJ.replace("f 9 10 ", "f 9 10 \\\n"),
    "relative.obj": obj(U_POINTS, U_FACES, -16),
    "polygons.off": f"OFF\n# a channel\n16 10 0\n{lines(U_POINTS)}{counted(U_FACES)}",
    "one_line.off": f"OFF16 10 0\n{lines(U_POINTS)}{counted(U_FACES)}",
    "text.ply": ply_header("ascii") + lines(U_POINTS) + counted(U_FACES),
    "little.ply": binary_ply("<"),
    "big.ply": binary_ply(">"),
    "wedges.ply": binary_ply("<", wedges=True),
}


@pytest.mark.parametrize("name", CHANNELS)
def test_concave_faces_are_not_filled_in(project, name):
    mesh = mesh_of(project.write(CHANNELS[name], name))
    assert measures(mesh) == pytest.approx((2800, 7500))
    assert mesh.closed


TEXT_STL = trimesh.exchange.stl.export_stl_ascii(BOX)
BINARY_STL = BOX.export(file_type="stl")
STLS = {
    "spaced": TEXT_STL.replace("endsolid", "end solid"),
    "capitals": TEXT_STL.upper(),
    "bom": "\ufeff" + TEXT_STL.replace("\n", "\r\n"),
    "padded": BINARY_STL + b"\0" * 13,
    "solid": b"solid box".ljust(80) + BINARY_STL[80:],
    "uncounted": BINARY_STL[:80] + bytes(4) + BINARY_STL[84:],
}


@pytest.mark.parametrize("name", STLS)
def test_an_untidy_stl_is_read(project, name):
    assert measures(mesh_of(project.write(STLS[name], "box.stl"))) == pytest.approx((2200, 6000))


@pytest.mark.parametrize("content", [BINARY_STL[:-60], TEXT_STL[:-200]], ids=["binary", "text"])
def test_an_stl_that_is_cut_short_is_refused(project, content):
    with pytest.raises(absynth.AbsynthError, match="cut short"):
        mesh_of(project.write(content, "box.stl"))


class Gltf:
    """One mesh, given in millimetres and written in metres."""

    def __init__(self, mesh=BOX, **tree):
        self.tree = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
        self.primitive = {
            "attributes": {"POSITION": self.array(np.float32(mesh.vertices / 1000))},
            "indices": self.array(np.uint32(mesh.faces.reshape(-1, 1))),
        }
        self.tree |= {"meshes": [{"name": "body", "primitives": [self.primitive]}], "nodes": [{"mesh": 0}]} | tree

    def array(self, values, **more):
        number = len(self.tree["accessors"])
        data = base64.b64encode(values.tobytes()).decode()
        self.tree["buffers"].append({"byteLength": values.nbytes, "uri": f"data:application/gltf-buffer;base64,{data}"})
        self.tree["bufferViews"].append({"buffer": number, "byteLength": values.nbytes})
        kind = {"float32": 5126, "uint32": 5125, "int16": 5122, "uint8": 5121}[values.dtype.name]
        shape = "SCALAR" if values.shape[1] == 1 else f"VEC{values.shape[1]}"
        accessor = {"bufferView": number, "componentType": kind, "count": len(values), "type": shape}
        self.tree["accessors"].append(accessor | more)
        return number

    def painted(self, **base):
        self.tree["materials"] = [{"pbrMetallicRoughness": base}]
        self.primitive["material"] = 0
        return self

    def write(self, project, name="part.gltf"):
        return project.write(json.dumps(self.tree), name)


def test_gltf_colours_are_linear_and_multiply(project):
    assert colors(mesh_of(Gltf().painted(baseColorFactor=[1, 0.2159, 0, 1]).write(project), None)) == {(255, 128, 0)}
    tinted = Gltf().painted(baseColorFactor=[1, 1, 0, 1])
    tinted.primitive["attributes"]["COLOR_0"] = tinted.array(np.tile(np.float32([1, 0, 1]), (8, 1)))
    assert colors(mesh_of(tinted.write(project), None)) == {(255, 0, 0)}


@needs_data
def test_a_step_file_s_colours_are_as_it_states_them():
    assert (202, 225, 255) in colors(mesh_of(DATA / "cad/colored.step", None))


@pytest.mark.parametrize("group", ["basematerials", "m:colorgroup"])
def test_a_3mf_has_its_colours(project, group):
    color = '<base name="red" displaycolor="#FF0000"/>' if group == "basematerials" else '<m:color color="#FF0000FF"/>'
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in BOX.vertices)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in BOX.faces)
    schemas = "http://schemas.microsoft.com/3dmanufacturing"
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(
            "3D/3dmodel.model",
            f'<model unit="centimeter" xmlns="{schemas}/core/2015/02" xmlns:m="{schemas}/material/2015/02"><resources>'
            f'<{group} id="1">{color}</{group}><object id="2" pid="1" pindex="0"><mesh><vertices>{vertices}</vertices>'
            f'<triangles>{faces}</triangles></mesh></object></resources><build><item objectid="2"/></build></model>',
        )
    mesh = mesh_of(project.write(content.getvalue(), "red.3mf"))
    assert colors(mesh) == {(255, 0, 0)}
    assert tuple(mesh.size_mm) == (100, 200, 300)


@pytest.mark.parametrize("lacking", ["skin.png", "box.mtl"])
def test_colours_from_a_missing_file_are_refused_but_the_shape_serves(project, lacking):
    faces = lines(([f"{index + 1}/1" for index in face] for face in BOX.faces), "f ")
    path = project.write(f"mtllib box.mtl\n{lines(BOX.vertices, 'v ')}vt 0.5 0.5\nusemtl skin\n{faces}", "box.obj")
    project.write("newmtl skin\nKd 1 1 1\nmap_Kd C:\\Users\\cad\\Skin.png\n", "box.mtl")
    Image.new("RGB", (4, 4), (10, 200, 30)).save(project.folder / "skin.png")
    assert colors(mesh_of(path)) == {(10, 200, 30)}
    (project.folder / lacking).unlink()
    scene = project.scene(objects=[{"file": "box.obj", "unit": "mm"}])
    assert absynth.validate(scene).parts()["box"].size_mm == (10, 20, 30)
    with pytest.raises(absynth.SceneError, match=f"(?i){lacking}, which is missing"):
        absynth.validate(scene, ["objects.0.color=file"])


def test_an_obj_splits_by_its_objects_and_not_by_colour(project):
    project.write("newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 1\n", "kit.mtl")
    text = "mtllib kit.mtl\n"
    for number, (name, color) in enumerate([("block", "red"), ("cube", "red"), ("plate", "blue")]):
        text += f"o {name}\nusemtl {color}\n" + obj(BOX.vertices * (number + 1), BOX.faces[:6], 8 * number + 1)
        text += "usemtl blue\n" + obj([], BOX.faces[6:], 8 * number + 1)
    expected = {"kit.block": (10, 20, 30), "kit.cube": (20, 40, 60), "kit.plate": (30, 60, 90)}
    assert sizes(project.write(text, "kit.obj")) == expected


def test_a_step_body_with_a_coloured_face_is_one_part(project):
    text = (ROOT / "scenes/parts/motor.step").read_text()
    face, context = (
        re.search(rf"(#\d+)\s*=[^;]*{name}", text)[1] for name in ("ADVANCED_FACE", "GEOMETRIC_REPRESENTATION_CONTEXT")
    )
    style = [
        "COLOUR_RGB('',1.,0.5,0.)",
        "FILL_AREA_STYLE_COLOUR('',#90000)",
        "FILL_AREA_STYLE('',(#90001))",
        "SURFACE_STYLE_FILL_AREA(#90002)",
        "SURFACE_SIDE_STYLE('',(#90003))",
        "SURFACE_STYLE_USAGE(.BOTH.,#90004)",
        "PRESENTATION_STYLE_ASSIGNMENT((#90005))",
        f"STYLED_ITEM('',(#90006),{face})",
        f"MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION('',(#90007),{context})",
    ]
    data, _, end = text.rpartition("ENDSEC;")
    added = "".join(f"#{90000 + number} = {entity};\n" for number, entity in enumerate(style))
    painted = project.write(f"{data}{added}ENDSEC;{end}", "painted.step")
    assert any(color == pytest.approx((255, 128, 0), abs=1) for color in colors(mesh_of(painted, None)))
    assert list(sizes(painted, None).values()) == list(sizes(ROOT / "scenes/parts/motor.step", None).values())


@pytest.mark.parametrize(
    ("mesh", "scale", "parts"), [(HANDED, [-1, 1, 1], 2), (BOX, [2, 1, 1], 2), (BOX, [-1, 1, 1], 1), (BOX, [1] * 3, 1)]
)
def test_a_copy_of_another_shape_is_another_part(project, mesh, scale, parts):
    nodes = [{"mesh": 0, "name": "left"}, {"mesh": 0, "name": "right", "scale": scale, "translation": [0.1, 0, 0]}]
    models = cad.load_models(Gltf(mesh, nodes=nodes).write(project), None, split=True)
    volumes = sorted(measures(Mesh.load(model.mesh_path))[1] for model in models)
    assert volumes == pytest.approx([mesh.volume, mesh.volume * abs(scale[0])][:parts], rel=1e-4)


@pytest.mark.parametrize(("up", "height"), [({}, 100), ({"up": "z"}, 10)])
def test_gltf_is_y_up(project, up, height):
    Gltf(trimesh.creation.box([10, 100, 10])).write(project)
    job = project.job(objects=[{"file": "part.gltf"} | up], layout={"type": "rest", "upright": True, "count": 1})
    assert np.ptp(world_vertices(job.bodies[0])[:, 2]) == pytest.approx(height, abs=0.01)


def test_a_stated_unit_holds_for_gltf_that_a_pattern_finds(project):
    path = project.part("block", trimesh.creation.box([20, 20, 20]), ".glb")
    assert [cad.load_models(own, "mm")[0].size_mm for own in (path, path.with_stem("*"))] == [(20, 20, 20)] * 2


@pytest.mark.parametrize("side", [0.02, 20])
def test_beside_files_that_need_the_unit_a_gltf_is_of_a_size_with_them(project, side):
    project.part("block", trimesh.creation.box([side] * 3), ".glb")
    assert cad.load_models(project.folder, "mm")[0].size_mm == pytest.approx((20, 20, 20))


def test_instanced_and_quantised_gltf_is_read(project):
    names = ["EXT_mesh_gpu_instancing", "KHR_mesh_quantization"]
    gltf = Gltf(extensionsRequired=names)
    gltf.primitive["attributes"]["POSITION"] = gltf.array(np.int16(BOX.vertices * 1000))
    places = {"TRANSLATION": gltf.array(np.float32([[0, 0, 0], [20_000, 0, 0], [40_000, 0, 0]]))}
    gltf.tree["nodes"] = [{"mesh": 0, "scale": [1e-6] * 3, "extensions": {names[0]: {"attributes": places}}}]
    mesh = mesh_of(gltf.write(project), None)
    assert (*mesh.size_mm, *measures(mesh)) == pytest.approx((50, 20, 30, 3 * 2200, 3 * 6000))


@pytest.mark.parametrize("name", ["KHR_draco_mesh_compression", "EXT_meshopt_compression"])
def test_an_extension_that_is_not_read_is_named(project, name):
    with pytest.raises(absynth.AbsynthError, match=f"needs the glTF extension {name}"):
        mesh_of(Gltf(extensionsRequired=[name]).write(project), None)


def test_copies_are_counted_before_they_are_made(project, monkeypatch):
    monkeypatch.setattr("absynth_dsl.assets.cad.assembly.Surface.moved", lambda *_: pytest.fail("a copy was made"))
    gltf = Gltf(trimesh.creation.icosphere(5, 20), nodes=[{"mesh": 0}] * 2000)
    with pytest.raises(absynth.AbsynthError, match="40,960,000 triangles are more than the limit"):
        mesh_of(gltf.write(project), None)


def test_a_fault_in_the_only_object_is_the_only_one_reported(project):
    with pytest.raises(absynth.SceneError) as raised:
        absynth.validate(project.scene(objects=[{"file": "cube.stl"}]))
    assert ["states no unit" in fault.message for fault in raised.value.faults] == [True]
