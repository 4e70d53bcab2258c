/** The map of where, over the picture. It chooses and scales its map as Python's pictures do. */

import { fill, find, onClick } from "./dom.js";
import { state, update, view } from "./state.js";

// The red, green, blue and opacity of the coldest and the warmest place.
const SHADE = [17, 25, 39, 130];
const MAPS = {
  like: { warmest: [255, 255, 255, 0], key: "Bright: like its example" },
  unlike: { warmest: [255, 120, 20, 190], key: "Orange: unlike its examples" },
};

const map = find("#map", HTMLCanvasElement);
const photo = find("#photo", HTMLImageElement);

function draw() {
  const { answer, mode, showsWhere, known } = state;
  const where = showsWhere[mode] && answer?.where;
  fill({
    "#where": {
      hidden: !known?.hasMap || !known.examples.length,
      ariaPressed: `${showsWhere[mode]}`,
    },
    "#map": { hidden: !where },
    "#map-key": { hidden: !where },
  });
  if (!where) return;

  // Where there is one class, what matters is what departs from it, though faintly if it is known.
  const name = answer.unknown || known?.classes.length === 1 ? "unlike" : "like";
  const strength = name === "unlike" && !answer.unknown ? 0.5 : 1;
  const { [name]: shares, width, height } = where;
  const mean = shares.reduce((sum, share) => sum + share) / shares.length;
  const peak = shares.reduce((most, share) => Math.max(most, share)) - mean;
  const { warmest, key } = MAPS[name];
  const pixels = new ImageData(width, height);
  for (let at = 0; at < pixels.data.length; at++) {
    const heat = strength * Math.max(0, (shares[at >> 2] - mean) / peak || 0);
    pixels.data[at] = SHADE[at & 3] + heat * (warmest[at & 3] - SHADE[at & 3]);
  }
  Object.assign(map, { width, height }).getContext("2d")?.putImageData(pixels, 0, 0);
  map.style.setProperty("--shape", String(photo.naturalWidth / photo.naturalHeight));
  fill({ "#map-key": key });
}

onClick({
  "#where": () => {
    const { mode, showsWhere } = state;
    update({ showsWhere: { ...showsWhere, [mode]: !showsWhere[mode] } });
  },
});
photo.onload = draw;
view(["answer", "mode", "showsWhere", "known"], draw);
