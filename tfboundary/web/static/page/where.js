/** The map of where, over the picture. It chooses and scales its map as Python's pictures do. */

import { fill, find, onClick } from "./dom.js";
import { state, update, view } from "./state.js";

// The red, green, blue and opacity of the coldest place, and how much the warmest adds to each.
const COLD = [240, 20, 20, 0];
const RISE = [15, 205, 57, 220];

const map = find("#map", HTMLCanvasElement);
const photo = find("#photo", HTMLImageElement);

function draw() {
  const { answer, mode, showsWhere, known } = state;
  const where = known?.classes.length && (showsWhere || mode === "still") && answer?.where;
  fill({
    "#where": { hidden: !known?.hasMap || !known.classes.length, ariaPressed: String(showsWhere) },
    "#overlay": { hidden: !where },
  });
  find("#stage").classList.toggle("mapped", Boolean(where && showsWhere));
  if (!where) return;

  // Where there is one class, what matters is what departs from it, though faintly if it is known.
  const name = answer.unknown || known.classes.length === 1 ? "unlike" : "like";
  const strength = name === "unlike" && !answer.unknown ? 0.5 : 1;
  const { [name]: shares, width, height } = where;
  const mean = shares.reduce((sum, share) => sum + share) / shares.length;
  const peak = shares.reduce((most, share) => Math.max(most, share)) - mean;
  const pixels = new ImageData(width, height);
  for (let at = 0; at < pixels.data.length; at++) {
    const heat = strength * Math.max(0, (shares[at >> 2] - mean) / peak || 0);
    pixels.data[at] = COLD[at & 3] + heat * RISE[at & 3];
  }
  Object.assign(map, { width, height }).getContext("2d")?.putImageData(pixels, 0, 0);
  find("#overlay").style.setProperty("--shape", String(photo.naturalWidth / photo.naturalHeight));
  fill({ "#map-key": name === "like" ? "Where alike" : "Where unlike" });
}

onClick({ "#where, #overlay": () => update({ showsWhere: !state.showsWhere }) });
photo.onload = draw;
view(["answer", "mode", "showsWhere", "known"], draw);
