import type { ResultBody } from '../engine/results.ts';

const LINE_FEED = 0x0a;
const SCAN_CHUNK_BYTES = 256 * 1024;

/** Reads the first rows of a result in the format `json`, where each row is a line that starts with a comma. */
export class StepResult {
  readonly rowCount: number;
  private readonly content: ResultBody['content'];

  constructor({ rowCount, content }: ResultBody) {
    this.rowCount = rowCount;
    this.content = content;
  }

  /** Returns the byte count of the first `maxRowCount` rows. */
  async measureRows(maxRowCount: number): Promise<number> {
    const { content } = this;
    const totalByteCount = Buffer.isBuffer(content) ? content.length : content.size;
    if (this.rowCount <= maxRowCount) return totalByteCount;
    let lineCount = 0;
    for (let offset = 0; offset < totalByteCount; offset += SCAN_CHUNK_BYTES) {
      const chunk = await this.readBytes(offset, Math.min(SCAN_CHUNK_BYTES, totalByteCount - offset));
      for (let index = chunk.indexOf(LINE_FEED); index >= 0; index = chunk.indexOf(LINE_FEED, index + 1))
        if (++lineCount === maxRowCount) return offset + index + 1;
    }
    return totalByteCount;
  }

  /** Returns the rows in the first `byteCount` bytes as a JSON array. */
  async readRows(byteCount: number): Promise<Buffer> {
    if (byteCount === 0) return Buffer.from('[]');
    const json = await this.readBytes(0, byteCount);
    // The brackets overwrite the first comma and the last line feed.
    json.write('[', 0);
    json.write(']', byteCount - 1);
    return json;
  }

  async close(): Promise<void> {
    if (!Buffer.isBuffer(this.content)) await this.content.file.close();
  }

  private async readBytes(offset: number, byteCount: number): Promise<Buffer> {
    const { content } = this;
    if (Buffer.isBuffer(content)) return content.subarray(offset, offset + byteCount);
    const bytes = Buffer.alloc(byteCount);
    await content.file.read(bytes, 0, byteCount, offset);
    return bytes;
  }
}
