// Several files as one upload. Browsers cannot write a zip, and one that is not compressed is little more than headers.

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});
const UTF_8_NAMES = 0x800;

export async function crc32(blob) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  let crc = ~0;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}

// `members` are pairs of a name and a blob.
export async function zipOf(members, zipName) {
  const [entries, directory] = [[], []];
  let offset = 0;
  for (const [path, blob] of members) {
    const name = new Blob([path]);
    const shared = [short(20, UTF_8_NAMES, 0, 0, 33), long(await crc32(blob), blob.size, blob.size), short(name.size, 0)];
    directory.push(new Blob(["PK\x01\x02", short(20), ...shared, short(0, 0, 0), long(0, offset), name]));
    entries.push(new Blob(["PK\x03\x04", ...shared, name, blob]));
    offset += entries.at(-1).size;
  }
  const listing = new Blob(directory);
  const end = ["PK\x05\x06", short(0, 0, members.length, members.length), long(listing.size, offset), short(0)];
  return new File([...entries, listing, ...end], zipName);
}

const short = (...numbers) => Uint16Array.from(numbers);
const long = (...numbers) => Uint32Array.from(numbers);
