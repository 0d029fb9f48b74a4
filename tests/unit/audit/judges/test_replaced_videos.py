"""A judge's rows belong to the video that they were first read for."""

from tests.support.audits import Day, rows_of, write_rows


def test_rows_about_a_replaced_video_answer_nothing_until_they_are_written_again(tmp_path, caplog):
    before = Day(tmp_path, episodes=3, length=4)
    assert before.run().status == "done"
    replaced = before.episodes[1]
    day = Day(
        tmp_path, episodes=3, length=4, frame=lambda *at: repr(at).encode() + b"!" * (at[0] == replaced)
    )
    assert day.run().status == "waiting"
    assert {row["episode"] for row in rows_of(day.folder / "wanted.csv")} == {replaced}
    assert f"has since been replaced, and are not used: {replaced}." in caplog.text
    others = [row for row in rows_of(day.file) if row["episode"] != replaced]
    write_rows(day.file, [*others, day.label("lit", replaced, 0, 4)])
    assert day.run().status == "done"
