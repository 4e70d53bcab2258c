/** Browsers turn a JPEG or a PNG upright by its EXIF tag, but not all of them turn a WebP. */

const ORIENTATION_TAG = 0x0112;
/** The linear part of the transform that undoes each EXIF orientation from 2 to 8. */
const TURNS = [
  [-1, 0, 0, 1],
  [-1, 0, 0, -1],
  [1, 0, 0, -1],
  [0, 1, 1, 0],
  [0, 1, -1, 0],
  [0, -1, -1, 0],
  [0, -1, 1, 0],
];

/**
 * Decodes a picture of any format, upright.
 * @param {Blob} file
 * @param {ImageBitmapOptions} options
 */
export async function decodeUpright(file, options) {
  const isWebp = (await file.slice(8, 16).text()) === "WEBPVP8X";
  if (!isWebp) return createImageBitmap(file, options);
  const bytes = await file.arrayBuffer();
  const turn = TURNS[takeOrientation(new DataView(bytes)) - 2];
  const bitmap = await createImageBitmap(new Blob([bytes]), options);
  if (!turn) return bitmap;

  const [a, b, c, d] = turn;
  const [width, height] = a ? [bitmap.width, bitmap.height] : [bitmap.height, bitmap.width];
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d");
  context?.setTransform(a, b, c, d, a + c < 0 ? width : 0, b + d < 0 ? height : 0);
  context?.drawImage(bitmap, 0, 0);
  bitmap.close();
  return canvas.transferToImageBitmap();
}

/**
 * Reads the orientation, and resets it in the file so that no browser turns the picture twice.
 * @param {DataView} file
 */
function takeOrientation(file) {
  const word = (/** @type {number} */ at) =>
    String.fromCharCode(...new Uint8Array(file.buffer, at, 4));
  try {
    let chunk = 12;
    while (word(chunk) !== "EXIF") chunk += 8 + 2 * Math.ceil(file.getUint32(chunk + 4, true) / 2);
    const tiff = chunk + (word(chunk + 8) === "Exif" ? 14 : 8);
    const isLittle = word(tiff).startsWith("II");
    const directory = tiff + file.getUint32(tiff + 4, isLittle);
    for (let n = 0; n < file.getUint16(directory, isLittle); n++) {
      const entry = directory + 2 + 12 * n;
      if (file.getUint16(entry, isLittle) !== ORIENTATION_TAG) continue;
      const orientation = file.getUint16(entry + 8, isLittle);
      file.setUint16(entry + 8, 1, isLittle);
      return orientation;
    }
  } catch {
    // Reading past the end means that the tags are absent or damaged, which must not cost a photo.
  }
  return 1;
}
