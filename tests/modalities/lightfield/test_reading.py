import h5py
import numpy as np
import pytest
import scipy.io
from support import read_rows, run_mien, save, write_views

import mien
from benchmarks.fields import objects
from mien.imaging.face import within_oval

PARAMETERS = "[extrinsics]\nnum_cams_x = 5\nnum_cams_y = 5\n"


@pytest.fixture(scope="module")
def scene():
    return objects(1, (72, 56), 5)


def hdf5_mat(path, values):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["LF"] = values.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def written(path, write, values):
    write(path, values)
    return path


FORMS = {
    "rows and columns": lambda at, views: write_views(at, views, "IMG_0042 r{row}-c{column}.PNG"),
    "numbers": lambda at, views: write_views(at, views, "input_Cam{number:03}.png"),
    "column first": lambda at, views: write_views(at, views, "{column}_{row}.png"),
    "rows upwards": lambda at, views: views[::-1],
    "mosaic": lambda at, views: save(at / "a.png", np.vstack([np.hstack(list(row)) for row in views])),
    "lenslets": lambda at, views: save(at / "a.png", views.transpose(2, 0, 3, 1, 4).reshape(5 * 56, 5 * 72, 3)),
    "npy": lambda at, views: written(at / "a.npy", np.save, views / 255),
    "npy, picture first": lambda at, views: written(at / "a.npy", np.save, views.transpose(2, 3, 0, 1, 4)).read_bytes(),
    "mat with weights": lambda at, views: written(
        at / "a.mat", scipy.io.savemat, {"note": 1, "LF": np.concatenate([views, views[..., :1]], 4).astype("u2") * 257}
    ),
    "mat 7.3": lambda at, views: hdf5_mat(at / "a.mat", views),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_views(scene, form, tmp_path):
    views = scene[0].views
    grid = "5x5" if form in ("mosaic", "lenslets") else None
    np.testing.assert_array_equal(mien.read_light_field(FORMS[form](tmp_path, views), grid).views, views)


def test_dark_corners_are_left_out_and_dim_views_made_up_for(scene):
    views, whole = scene[0].views.copy(), scene[0]
    views[::4, ::4] //= 12
    views[0, 1:4] = views[0, 1:4] * 0.8 + 0.5
    field = mien.read_light_field(views)
    assert np.argwhere(~field.usable).tolist() == [[0, 0], [0, 4], [4, 0], [4, 4]]
    assert field.refocus(0).mean() == pytest.approx(whole.refocus(0).mean(), abs=0.5)
    assert np.median(np.abs(field.disparity - scene[1])) < 0.03
    assert mien.read_light_field(whole.views[..., 1]).views.shape == whole.views.shape


def test_a_users_depth_is_used_in_any_units_and_size(scene):
    views, truth = scene[0].views, scene[1].astype(np.float32)
    np.testing.assert_array_equal(mien.read_light_field(views, depth=truth).disparity, truth)
    levels = np.uint8(255 - (truth - truth.min()) * 80).repeat(2, 0).repeat(2, 1)
    for depth in (levels, 10 / (truth + 3)):
        assert np.median(np.abs(mien.read_light_field(views, depth=depth).disparity - truth)) < 0.05
    for kind in (int, float):
        with pytest.raises(mien.InputError, match="does not match"):
            mien.read_light_field(views, depth=np.random.default_rng(0).integers(255, size=truth.shape).astype(kind))
    with pytest.raises(mien.InputError, match="shape of views"):
        mien.read_light_field(views, all_in_focus=views[0, 0, :20])


def test_what_cannot_be_read_says_what_to_do(scene, tmp_path, astronaut):
    views = scene[0].views
    (write_views(tmp_path / "named", views) / "view_01_03.png").unlink()
    (write_views(tmp_path / "numbered", views, "input_Cam{number:03}.png") / "input_Cam000.png").unlink()
    save(write_views(tmp_path / "sizes", views) / "view_00_01.png", views[0, 0, :30])
    (tmp_path / "raw.lfr").write_bytes(b"\x89LFP\r\n\x1a\n" + bytes(50))
    np.save(tmp_path / "huge.npy", views)
    (tmp_path / "huge.npy").write_bytes((tmp_path / "huge.npy").read_bytes().replace(b"56, 72", b"9999, 9"))
    for source, grid, cause in (
        ("named", None, "row 1, column 3 is missing.*restore"),
        ("numbered", None, "number 0 is missing"),
        ("sizes", None, "view_00_01.png differs"),
        ("raw.lfr", None, "Lytro.*PlenoptiCam"),
        ("huge.npy", None, "cut short"),
        ("named/view_00_00.png", None, "--grid"),
        ("named/view_00_00.png", 5, "do not divide"),
    ):
        with pytest.raises(mien.InputError, match=cause):
            mien.read_light_field(tmp_path / source, grid)
    with pytest.raises(mien.InputError, match="neither 4x4"):
        mien.read_light_field(astronaut, 4)
    with pytest.raises(mien.InputError, match="too unlike"):
        mien.read_light_field(astronaut[:300, :300].reshape(3, 100, 3, 100, 3).swapaxes(1, 2))
    with pytest.raises(mien.InputError, match="2x2 views"):
        mien.read_light_field(views[:2, :2])


def test_predict_takes_a_folder_with_parameters_as_one_field_beside_photos(photos, portrait_views, tmp_path):
    views, head = portrait_views
    (write_views(photos / "field", views, "input_Cam{number:03}.png") / "parameters.cfg").write_text(PARAMETERS)
    command = ["predict", photos, "--out", tmp_path / "faces.csv", "--annotate", tmp_path / "out"]
    assert run_mien(*command, "--report", tmp_path / "r.html").returncode == 0
    rows = read_rows(tmp_path / "faces.csv")
    (row,) = [row for row in rows if row["disparity"]]
    assert (len(rows), row["source"], row["model"][:11], row["expression"]) == (
        5,
        str(photos / "field"),
        "lightfield@",
        "happy",
    )
    truth = within_oval(head.disparity, np.array([float(row[edge]) for edge in ("x1", "y1", "x2", "y2")]))
    assert float(row["disparity"]) == pytest.approx(np.median(truth), abs=0.03)
    assert float(row["relief"]) == pytest.approx(np.ptp(np.percentile(truth, [5, 95])), abs=0.05)
    assert (tmp_path / "out" / "field.jpg").exists()
    assert (tmp_path / "r.html").read_text(encoding="utf-8").partition('"photos">')[2].count("<img") == 4
    assert mien.analyze(mien.read_light_field(views)).confidences == pytest.approx([float(row["confidence"])], abs=1e-5)

    (photos / "field" / "input_Cam003.png").write_bytes(b"spoilt")
    assert "input_Cam003.png" in run_mien(*command, "--resume").stderr


def test_the_modality_takes_arrays_and_folders_and_a_users_own_picture(portrait_views, tmp_path):
    views = portrait_views[0]
    write_views(tmp_path / "all" / "folder", views)
    np.save(tmp_path / "all" / "array.npy", views)
    first, second = read_rows(run_mien("predict", tmp_path / "all", "--modality", "lightfield").stdout)
    assert first | {"source": ""} == second | {"source": ""}
    save(tmp_path / "blank.png", views[0, 0] * 0)
    given = ["--modality", "lightfield", "--all-in-focus", tmp_path / "blank.png"]
    assert read_rows(run_mien("predict", tmp_path / "all" / "array.npy", *given).stdout)[0]["status"] == "no_face"
    assert run_mien("predict", tmp_path / "all", *given).returncode == 2
