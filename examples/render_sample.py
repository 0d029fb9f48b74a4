"""Render the simulated sample: a wrist camera on a dark two-finger gripper over varied tabletops.

Needs Python 3.12, mujoco and lerobot[dataset]. With no display, install OSMesa and run:

    MUJOCO_GL=osmesa python examples/render_sample.py examples/simulated-wrist
"""

import colorsys
import sys
from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from numpy.typing import NDArray

EPISODES, FRAMES, FPS = 28, 30, 5
WIDTH, HEIGHT = 320, 180
CAMERA = "observation.images.wrist"
UPSIDE_DOWN_EPISODE = 11
STATE = ["x", "y", "z", "yaw", "left_finger", "right_finger"]


def numbers(*values: float) -> str:
    return " ".join(f"{value:.4f}" for value in values)


def colour(rng: np.random.Generator, saturation: float, darkest: float) -> str:
    return numbers(*colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, saturation), rng.uniform(darkest, 1)))


def clutter(rng: np.random.Generator) -> str:
    bodies = []
    for x in np.linspace(-0.3, 0.3, 6):
        for y in np.linspace(-0.2, 0.35, 5):
            shape = rng.choice(["box", "cylinder", "ellipsoid"])
            size = rng.uniform(0.012, 0.04, 3)
            place = numbers(x + rng.uniform(-0.02, 0.02), y + rng.uniform(-0.02, 0.02), 0.045)
            if rng.random() < 0.6:
                bodies.append(
                    f'<body pos="{place}" euler="0 0 {rng.uniform(0, 180):.0f}"><freejoint/>'
                    f'<geom type="{shape}" size="{numbers(*size)}" rgba="{colour(rng, 1, 0.1)} 1"/></body>'
                )
    return "".join(bodies)


def finger(name: str, side: int) -> str:
    return f"""
      <body pos="{side * 0.046} 0 -0.01">
        <joint name="{name}" type="slide" axis="{-side} 0 0" damping="20"/>
        <geom type="cylinder" size="0.009 0.012" euler="90 0 0" material="metal"/>
        <geom type="box" size="0.007 0.011 0.024" pos="{side * 0.008} 0 -0.02"
              euler="0 {-side * 22} 0" material="black"/>
        <geom type="cylinder" size="0.006 0.0125" pos="{side * 0.016} 0 -0.04"
              euler="90 0 0" material="metal"/>
        <geom type="box" size="0.006 0.01 0.018" pos="{side * 0.008} 0 -0.054"
              euler="0 {side * 28} 0" material="black"/>
        <geom type="box" size="0.004 0.01 0.02" pos="0 0 -0.085" material="black"/>
      </body>"""


def scene(rng: np.random.Generator, upside_down: bool) -> str:
    axes = "-1 0 0 0 -1 0.29" if upside_down else "1 0 0 0 1 -0.29"
    return f"""
    <mujoco>
      <option timestep="0.004" integrator="implicitfast"/>
      <visual><headlight ambient=".4 .4 .4" diffuse=".2 .2 .2"/><quality shadowsize="1024" offsamples="4"/>
        <map znear="0.002"/></visual>
      <asset>
        <texture name="table" type="2d" builtin="checker" width="64" height="64" mark="random" random="0.03"
                 rgb1="{colour(rng, 0.3, 0.8)}" rgb2="{colour(rng, 0.6, 0.45)}" markrgb=".5 .45 .4"/>
        <material name="table" texture="table" texrepeat="{numbers(*rng.uniform(2, 14, 2))}"/>
        <material name="black" rgba=".11 .11 .12 1" specular=".15"/>
        <material name="metal" rgba=".3 .3 .32 1" specular=".3"/>
      </asset>
      <worldbody>
        <light pos="{numbers(*rng.uniform(-0.8, 0.8, 2), 1.5)}" dir="0 0 -1"
               diffuse=".55 .55 .5" cutoff="70"/>
        <geom type="plane" size="1 1 .1" material="table"/>
        <body name="hand" pos="0 0 0.3" gravcomp="1">
          <joint name="x" type="slide" axis="1 0 0" damping="60"/>
          <joint name="y" type="slide" axis="0 1 0" damping="60"/>
          <joint name="z" type="slide" axis="0 0 1" damping="60"/>
          <joint name="yaw" axis="0 0 1" damping="60"/>
          <camera name="wrist" pos="0 0.058 0.04" xyaxes="{axes}" fovy="52"/>
          <geom type="box" size="0.042 0.012 0.012" pos="0 0 -0.014" material="black"/>
          {finger("left_finger", -1)}{finger("right_finger", 1)}
        </body>
        {clutter(rng)}
      </worldbody>
      <actuator>{"".join(f'<position joint="{joint}" kp="250"/>' for joint in STATE)}</actuator>
    </mujoco>"""


def episode(number: int) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.float32]]]:
    """The image, state and action of each frame, as the hand sweeps the table and opens and closes."""
    rng = np.random.default_rng(number)
    model = mujoco.MjModel.from_xml_string(scene(rng, number == UPSIDE_DOWN_EPISODE))
    data = mujoco.MjData(model)
    pace, phase = rng.uniform(0.7, 1.4, 5), rng.uniform(0, 2 * np.pi, 5)
    with mujoco.Renderer(model, HEIGHT, WIDTH) as renderer:
        for frame in range(-FPS, FRAMES):  # The first second lets the clutter settle.
            x, y, z, yaw, grip = np.sin(pace * frame / FPS + phase)
            data.ctrl[:] = [0.16 * x, 0.12 * y, 0.05 * z - 0.03, 0.6 * yaw, *[0.016 * (1 + grip)] * 2]
            mujoco.mj_step(model, data, round(1 / FPS / model.opt.timestep))
            if frame >= 0:
                renderer.update_scene(data, "wrist")
                yield renderer.render(), data.qpos[:6].astype(np.float32), data.ctrl.astype(np.float32)


def main(root: Path) -> None:
    vector = {"dtype": "float32", "shape": (len(STATE),), "names": STATE}
    video = {"dtype": "video", "shape": (HEIGHT, WIDTH, 3), "names": ["height", "width", "channels"]}
    dataset = LeRobotDataset.create(
        "referee-lab/simulated-wrist",
        FPS,
        {CAMERA: video, "observation.state": vector, "action": dict(vector)},
        root=root,
        robot_type="simulated two-finger gripper",
        rgb_encoder=RGBEncoderConfig(crf=42, g=5),
    )
    for number in range(EPISODES):
        for image, state, action in episode(number):
            dataset.add_frame({CAMERA: image, "observation.state": state, "action": action, "task": "sweep"})
        dataset.save_episode()
    dataset.finalize()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
