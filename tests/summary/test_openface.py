import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import STORED, call_mien, read_rows, succeed

from mien.summary.openface import rotation_of

HEADER = (
    "source,frame,time_s,status,face,track,x1,y1,x2,y2,score,uncertain,usable,yaw,pitch,roll,au12,au16,au43,p_happy"
)


@given(st.integers(-80, 80), st.integers(-60, 60), st.integers(-60, 60))
def test_the_angles_are_of_the_same_rotation(yaw, pitch, roll):
    theirs = Rotation.from_euler("XYZ", rotation_of(yaw, pitch, roll))
    ours = Rotation.from_euler("ZYX", [roll, -yaw, -pitch], degrees=True)
    np.testing.assert_allclose(theirs.as_matrix(), ours.as_matrix(), atol=1e-6)


def test_what_is_not_measured_is_absent(tmp_path):
    lines = [
        HEADER,
        "s/p1/v.mp4,0,0,ok,0,3,0,0,9,9,0.9,true,true,10,0,0,0.5,0.1,,1",
        "s/p1/v.mp4,1,0.04,no_face" + "," * 16,
        "s/p1/v.mp4,2,0.08,ok,0,3,0,0,9,9,0.9,true,false,0,10,0,0.1,0.1,1,1",
        "s/p2/v.mp4,0,0,ok,0,0,0,0,9,9,0.9,false,,5,,5,,,,1",
        "s/p3/v.mp4,,,error" + "," * 16,
    ]
    (table := tmp_path / "t.csv").write_text("\n".join(lines))
    assert "such as s/p3/v.mp4" in succeed("summarize", table, "--openface", tmp_path / "of").stderr
    assert (tmp_path / "of/p1/v.csv").read_text().splitlines() == [
        "frame,face_id,timestamp,confidence,success,pose_Rx,pose_Ry,pose_Rz,AU12_r,AU45_r",
        "1,3,0.000,0.90,1,0.000,-0.175,0.000,2.50,",
        "2,0,0.040,0.00,0,,,,,",
        "3,3,0.080,0.90,0,-0.175,0.000,0.000,0.50,5.00",
    ]
    assert (tmp_path / "of/p2/v.csv").read_text() == "frame,face_id,timestamp,confidence,success\n1,0,0.000,0.90,1\n"
    assert "--overwrite" in call_mien("summarize", table, "--openface", tmp_path / "of").stderr


def test_a_stored_table_keeps_its_points(tmp_path):
    succeed("summarize", STORED / "video-3.csv", "--openface", tmp_path)
    theirs = pandas.read_csv(tmp_path / "talk.csv")
    assert theirs.y_67.tolist() == pytest.approx(
        [float(row["y_67"]) for row in read_rows(STORED / "video-3.csv")], abs=0.06
    )
