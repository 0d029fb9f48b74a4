// Sizes the video and the keyframes so that all of each is in view, in the room that the words and buttons leave.
const GAP = 4;
const SEEK_BAR = 20;
const VIDEO_SHARE = 0.8;
const byId = (id) => document.getElementById(id);

// The widest that `count` pictures can each be, in rows that fit the box.
function widest(count, aspect, width, height) {
  const inColumns = (columns) => {
    const rows = Math.ceil(count / columns);
    return Math.min((width - GAP * (columns - 1)) / columns, ((height - GAP * (rows - 1)) / rows) * aspect);
  };
  return Math.max(0, Math.floor(Math.max(...Array.from({ length: count }, (_, index) => inColumns(index + 1)))));
}

function fitMedia() {
  const [media, player, frames] = ["media", "player", "frames"].map(byId);
  const first = frames.firstElementChild;
  if (!first?.naturalWidth || media.hidden) return;
  const aspect = first.naturalWidth / first.naturalHeight;
  let { clientWidth: width, clientHeight: height } = media;
  if (player && !player.hidden) {
    const beside = widest(1, aspect, width * VIDEO_SHARE, height - SEEK_BAR);
    const above = widest(1, aspect, width, height * VIDEO_SHARE - SEEK_BAR);
    media.style.flexDirection = beside > above ? "row" : "column";
    player.style.width = `${Math.max(beside, above)}px`;
    byId("video").style.height = `${Math.max(beside, above) / aspect}px`;
    if (beside > above) width -= beside + GAP;
    else height -= above / aspect + SEEK_BAR + GAP;
  }
  const each = widest(frames.childElementCount, aspect, width, height);
  const columns = Math.min(frames.childElementCount, Math.floor((width + GAP) / (each + GAP)));
  frames.style.gridTemplateColumns = `repeat(${Math.max(1, columns)}, ${each}px)`;
}

new ResizeObserver(fitMedia).observe(byId("media"));
