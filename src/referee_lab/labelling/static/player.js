// Loads the clips ahead of their turn, and plays them.
const video = byId("video");
const containers = Object.entries({ webm: 'video/webm; codecs="vp8"', mp4: 'video/mp4; codecs="avc1.42E01E"' })
  .filter(([, type]) => video.canPlayType(type))
  .map(([container]) => container);
const CANNOT_PLAY = "This browser cannot play it.";

// Downloads of the clip on the screen and of those to come, by the video's address.
const loads = new Map();
let onScreen = null;
let loaded = null;

// Resolves to the video, or to the reason why there is none.
function fetchVideo(address, signal) {
  if (!containers.length) return Promise.resolve(new Error(CANNOT_PLAY));
  return request(`${address}.${containers[0]}`, (response) => response.blob(), { signal }).catch((error) => error);
}

function load(media) {
  if (!loads.has(media.video)) {
    const control = new AbortController();
    const frames = keyframes(media.frames.map(signed)).catch(() => null);
    loads.set(media.video, { frames, control, clip: fetchVideo(media.video, control.signal) });
  }
  return loads.get(media.video);
}

function loadOnly(wanted) {
  for (const [address, { control }] of loads) {
    if (address === onScreen || wanted.some((media) => media.video === address)) continue;
    control.abort();
    loads.delete(address);
  }
  wanted.forEach(load);
}

function play(clip) {
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  if (clip instanceof Blob) video.src = URL.createObjectURL(clip);
  else video.load();
  byId("player").hidden = clip instanceof Error;
  setText("unplayable", clip instanceof Error ? `No video, only keyframes. ${clip.message}` : "");
  fitMedia();
}

function playWhenLoaded(address, loading) {
  const late = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, new Error("It is still loading.")));
  const show = (clip) => onScreen === address && play(clip);
  return Promise.race([loading, late]).then((first) => {
    show(first);
    loading.then((clip) => clip !== first && show(clip));
  });
}

// The keyframes are shown at once, but no answer counts until the video has `loaded`, or is known to fail.
async function display(media) {
  if (onScreen === media.video) return { loaded };
  const { frames, clip } = load(media);
  const images = await Promise.race([frames, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
  if (!images) {
    loads.delete(media.video);
    throw new NoReply("The next clip's keyframes did not arrive.");
  }
  onScreen = media.video;
  byId("frames").replaceChildren(...images);
  video.poster = images[0].src;
  play(null);
  loaded = playWhenLoaded(media.video, clip);
  return { loaded };
}

// A browser may claim a format that it cannot play. The next format then serves this clip and all later ones.
video.onerror = () => {
  containers.shift();
  loads.clear();
  playWhenLoaded(onScreen, fetchVideo(onScreen));
};
// The browser's own controls would cover the bottom of the picture, which is where hands are.
video.onclick = () => (video.paused ? video.play().catch(() => {}) : video.pause());
video.ontimeupdate = () => (byId("seek").value = video.currentTime / video.duration || 0);
byId("seek").oninput = () => video.duration && (video.currentTime = byId("seek").value * video.duration);
