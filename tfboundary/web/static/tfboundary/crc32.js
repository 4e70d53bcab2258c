const TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

/**
 * The CRC-32 of these parts joined, as zip files and model files use it.
 * @param {Uint8Array[]} parts
 */
export function crc32(...parts) {
  let crc = -1;
  for (const part of parts) {
    for (let at = 0; at < part.length; at++) crc = TABLE[(crc ^ part[at]) & 255] ^ (crc >>> 8);
  }
  return ~crc >>> 0;
}
