/** Zip archives without compression, since what they hold is mostly compressed already. */

import { BoundaryError } from "./errors.js";

const VERSION = 20;
const UTF8_NAMES = 0x800;
const FIRST_OF_1980 = 0x21;
const END_BYTES = 22;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

// WebAssembly's hosts are little-endian, as a zip is.
const shorts = (/** @type {number[]} */ ...values) => Uint16Array.from(values);
const longs = (/** @type {number[]} */ ...values) => Uint32Array.from(values);

/**
 * @param {{path: string, content: Blob}[]} files
 * @param {number} offset Where the archive will start, if it is to end a longer file.
 */
export async function zip(files, offset = 0) {
  const size = files.reduce((sum, { content }) => sum + content.size + 1000, offset);
  if (size >= 2 ** 32 || files.length >= 2 ** 16) {
    throw new BoundaryError("full", "A download holds at most 4 GB, in 65,535 files.");
  }
  const members = [];
  const directory = [];
  for (const { path, content } of files) {
    const name = new TextEncoder().encode(path);
    const description = [
      shorts(VERSION, UTF8_NAMES, 0, 0, FIRST_OF_1980),
      longs(crc32(new Uint8Array(await content.arrayBuffer())), content.size, content.size),
      shorts(name.length, 0),
    ];
    const member = new Blob(["PK\x03\x04", ...description, name, content]);
    directory.push("PK\x01\x02", shorts(VERSION), ...description);
    directory.push(shorts(0, 0, 0), longs(0, offset), name);
    members.push(member);
    offset += member.size;
  }
  const listing = new Blob(directory);
  const end = [shorts(0, 0, files.length, files.length), longs(listing.size, offset), shorts(0)];
  return new Blob([...members, listing, "PK\x05\x06", ...end], { type: "application/zip" });
}

/**
 * The files of an archive that `zip` made, by path. It throws on one that was made otherwise.
 * @param {Blob} archive
 */
export async function unzip(archive) {
  const read = async (/** @type {number} */ at, /** @type {number} */ size) =>
    new DataView(await archive.slice(at, at + size).arrayBuffer());
  const end = await read(archive.size - END_BYTES, END_BYTES);
  if (end.getUint32(0, true) !== 0x06054b50) throw new Error("It has no end.");
  const listing = await read(end.getUint32(16, true), end.getUint32(12, true));
  /** @type {Map<string, Blob>} */
  const files = new Map();
  for (let at = 0; at < listing.byteLength;) {
    const isRepacked = listing.getUint16(at + 10) || listing.getUint32(at + 30);
    if (isRepacked) throw new Error("It is compressed, or has extra fields.");
    const name = new Uint8Array(listing.buffer, at + 46, listing.getUint16(at + 28, true));
    const start = listing.getUint32(at + 42, true) + 30 + name.length;
    const content = archive.slice(start, start + listing.getUint32(at + 20, true));
    files.set(new TextDecoder().decode(name), content);
    at += 46 + name.length;
  }
  return files;
}

/** @param {Uint8Array} file Gives where the archive that ends it begins. */
export function zipStart({ buffer, length }) {
  const view = new DataView(buffer);
  return view.getUint32(view.getUint32(length - END_BYTES + 16, true) + 42, true);
}

/**
 * The CRC-32 of these parts joined, as zip files and model files use it.
 * @param {Uint8Array[]} parts
 */
export function crc32(...parts) {
  let crc = -1;
  for (const part of parts) {
    for (let at = 0; at < part.length; at++) crc = CRC_TABLE[(crc ^ part[at]) & 255] ^ (crc >>> 8);
  }
  return ~crc >>> 0;
}
