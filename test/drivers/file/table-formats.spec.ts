import { crc32, gzipSync } from 'node:zlib';
import roaring from 'roaring-wasm';
import {
  buildAvroFile,
  buildAvroRecordSchema,
  type Entries,
  buildParquet,
  buildZip,
} from '../../support/file-builders.ts';
import { useFiles } from './harness.ts';

const { readTable, readRows, getReadError } = useFiles();
const buildIdFile = (...values: number[]) => buildParquet(`SELECT unnest([${values.join()}]) AS id`);

describe('a Delta table', () => {
  const getLogPath = (number: number) => `_delta_log/${String(number).padStart(20, '0')}`;
  const buildCommit = (number: number, ...actions: object[]) => ({
    [`${getLogPath(number)}.json`]: actions.map((action) => JSON.stringify(action)).join('\n'),
  });
  const protocol = { protocol: { minReaderVersion: 1 } };
  const buildMetadata = (fields: object[], overrides = {}) => ({
    metaData: { schemaString: JSON.stringify({ type: 'struct', fields }), partitionColumns: [], ...overrides },
  });
  const id = { name: 'id', type: 'long' };
  const buildMinimalTable = async (path = 'a.parquet'): Promise<Entries> => ({
    ...buildCommit(0, protocol, buildMetadata([id]), { add: { path } }),
    'a.parquet': await buildIdFile(1),
  });

  it.concurrent('is read from its last complete checkpoint and the later commits', async () => {
    const table = {
      [`${getLogPath(5)}.checkpoint.0000000001.0000000002.parquet`]: await buildParquet(
        `SELECT {minReaderVersion: 1} AS protocol, {schemaString: '${buildMetadata([id]).metaData.schemaString}', partitionColumns: []::VARCHAR[]} AS "metaData"`,
      ),
      [`${getLogPath(5)}.checkpoint.0000000002.0000000002.parquet`]: await buildParquet(
        `SELECT {path: unnest(['a', 'b'])} AS "add"`,
      ),
      [`${getLogPath(6)}.checkpoint.0000000001.0000000002.parquet`]: 'never finished',
      ...buildCommit(6, { remove: { path: 'a' } }, { add: { path: 'c' } }),
      a: await buildIdFile(1),
      b: await buildIdFile(2),
      c: await buildIdFile(3),
    };
    const nestedEntries = Object.fromEntries(
      Object.entries(table).map(([name, content]) => [`export/${name}`, content]),
    );

    expect(await readRows('Delta', buildZip(nestedEntries))).toEqual(['2', '3']);
  });

  it.concurrent('has partitions, mapped columns and columns that were added later', async () => {
    const buildMappedField = (name: string, type: unknown, physicalName: string) => ({
      name,
      type,
      metadata: { 'delta.columnMapping.physicalName': physicalName },
    });
    const item = {
      type: 'struct',
      fields: [buildMappedField('sku', 'string', 'p4'), buildMappedField('later', 'long', 'p5')],
    };
    const fields = [
      buildMappedField('day', 'date', 'p1'),
      buildMappedField('items', { type: 'array', elementType: item }, 'p2'),
      buildMappedField('byName', { type: 'map', keyType: 'string', valueType: item }, 'p6'),
      buildMappedField('added', 'decimal(5,2)', 'p3'),
    ];
    const table = {
      ...buildCommit(
        0,
        protocol,
        buildMetadata(fields, { partitionColumns: ['day'], configuration: { 'delta.columnMapping.mode': 'name' } }),
        { add: { path: 'p1=x%20y/a', partitionValues: { p1: '2024-01-31' } } },
        { add: { path: 'b', partitionValues: { p1: null } } },
      ),
      'p1=x y/a': await buildParquet(`SELECT [{p4: 'K'}] AS p2, MAP {'k': {p4: 'M'}} AS p6`),
      b: await buildParquet('SELECT 1.5::DECIMAL(5,2) AS p3, 1 AS filename, 9 AS file_row_number'),
    };

    expect(await readTable('Delta', buildZip(table))).toEqual({
      types: { day: 'Date', items: 'Json', byName: 'Json', added: 'decimal' },
      rows: ['2024-01-31|[{"sku":"K","later":null}]|{"k":{"sku":"M","later":null}}|NULL', 'NULL|NULL|NULL|1.50'],
    });
  });

  it.concurrent('omits the rows that its deletion vectors mark', async () => {
    const bitmap = new roaring.RoaringBitmap32([0, 2]).serialize('portable');
    const vector = Buffer.concat([Buffer.from('d1d33964010000000000000000000000', 'hex'), bitmap]);
    const file = Buffer.concat([Buffer.from([1, 0, 0, 0, vector.length]), vector, Buffer.alloc(4)]);
    file.writeUInt32BE(crc32(vector), file.length - 4);
    const deletionVector = {
      storageType: 'u',
      pathOrInlineDv: `dv${'0'.repeat(20)}`,
      offset: 1,
      sizeInBytes: vector.length,
      cardinality: 2,
    };
    const table = {
      ...(await buildMinimalTable()),
      ...buildCommit(1, { add: { path: 'a.parquet', deletionVector } }, { remove: { path: 'a.parquet' } }),
      'a.parquet': await buildIdFile(1, 2, 3, 4),
      'dv/deletion_vector_00000000-0000-0000-0000-000000000000.bin': file,
    };

    expect(await readRows('Delta', buildZip(table))).toEqual(['2', '4']);
  });

  it.concurrent('reads a checkpoint whose statistics contain Infinity and NaN', async () => {
    const checkpoint = await buildParquet(`SELECT {minReaderVersion: 1} AS protocol,
      {schemaString: '${buildMetadata([id]).metaData.schemaString}', partitionColumns: []::VARCHAR[]} AS "metaData",
      {path: 'NaN', stats_parsed: {maxValues: {x: 'inf'::DOUBLE}, minValues: {x: 'nan'::FLOAT}}} AS "add"`);

    expect(
      await readRows(
        'Delta',
        buildZip({ [`${getLogPath(1)}.checkpoint.parquet`]: checkpoint, NaN: await buildIdFile(7) }),
      ),
    ).toEqual(['7']);
  });

  it.concurrent('reads binary partition values as delta-rs and Spark write them', async () => {
    const schema = buildMetadata([id, { name: 'raw', type: 'binary' }], { partitionColumns: ['raw'] });
    const addActions = Object.entries({ a: String.raw`\u0001\u00FF`, b: 'é\\' }).map(([path, partitionValue]) => ({
      add: { path, partitionValues: { raw: partitionValue } },
    }));
    const table = {
      ...buildCommit(0, protocol, schema, ...addActions),
      a: await buildIdFile(1),
      b: await buildIdFile(2),
    };

    expect(await readRows('Delta', buildZip(table))).toEqual([String.raw`1|\x01\xFF`, String.raw`2|\xC3\xA9\x5C`]);
  });

  it.concurrent('may be empty', async () => {
    expect(await readTable('Delta', buildZip(buildCommit(0, protocol, buildMetadata([id]))))).toEqual({
      types: { id: 'long' },
      rows: [],
    });
  });

  it.concurrent(
    'is rejected when a reader feature is unsupported, or a version or file is missing or corrupt',
    async () => {
      const unsupportedProtocol = { protocol: { minReaderVersion: 3, readerFeatures: ['typeWidening'] } };
      const uncompressedZip = await buildZip(await buildMinimalTable(), { compress: false });
      uncompressedZip.write('PAR2', uncompressedZip.indexOf('PAR1'));

      expect(
        await getReadError(
          'Delta',
          buildZip({ ...(await buildMinimalTable()), ...buildCommit(1, unsupportedProtocol) }),
        ),
      ).toMatch(/^UNSUPPORTED: .*"typeWidening"/);
      expect(await getReadError('Delta', buildZip({ ...(await buildMinimalTable()), ...buildCommit(2) }))).toMatch(
        /^UNREADABLE_FILE: .*lacks version 1/,
      );
      expect(await getReadError('Delta', buildZip(await buildMinimalTable('missing')))).toMatch(
        /^UNREADABLE_FILE: .*lacks "missing"/,
      );
      expect(await getReadError('Delta', uncompressedZip)).toMatch(
        /^UNREADABLE_FILE: .*"a.parquet" of the archive is damaged/,
      );
      expect(await getReadError('Iceberg', buildZip(await buildMinimalTable()))).toMatch(
        /^UNREADABLE_FILE: .*no "metadata" directory/,
      );
    },
  );

  it.concurrent('rejects a path or symbolic link that leads outside its directory', async () => {
    const archive = await buildZip({ ...(await buildMinimalTable()), 'xx/b': '' });
    const traversalArchive = Buffer.from(archive.toString('latin1').replaceAll('xx/b', '../b'), 'latin1');

    for (const path of ['../a.parquet', '%2E%2E/a.parquet', '/a.parquet', 'file:///a.parquet']) {
      expect(await getReadError('Delta', buildZip(await buildMinimalTable(path)))).toMatch(/^PATH_OUTSIDE_ROOT/);
    }
    expect(await getReadError('Delta', traversalArchive)).toMatch(/^PATH_OUTSIDE_ROOT/);
    expect(await getReadError('Delta', buildZip(await buildMinimalTable(), { mode: 0o120777 }))).toMatch(
      /^PATH_OUTSIDE_ROOT: .*a link/,
    );
  });
});

describe('an Iceberg table', () => {
  const TABLE_LOCATION = 'file:/where/it/was';
  const fields = [
    { id: 1, name: 'id', type: 'long' },
    { id: 2, name: 'name', type: 'string' },
  ];
  const buildPeopleFile = (values: string) =>
    buildParquet(`FROM (VALUES ${values}) AS t(id, name)`, '{id: 1, name: 2}');

  interface ManifestEntry {
    bytes: Buffer;
    content?: number;
    sequence?: number;
    status?: number;
    region?: string;
    equalityIds?: number[];
    path?: string;
  }

  /** Builds a zipped table with one manifest per file. Each file inherits the sequence number of its manifest. */
  async function buildIcebergTable(files: ManifestEntry[], metadata: object = {}) {
    const entries: Entries = { 'metadata/v9.metadata.json': '{}' };
    const dataFile = buildAvroRecordSchema('File', {
      content: 'int',
      file_path: 'string',
      file_format: 'string',
      partition: buildAvroRecordSchema('Partition', { region: ['null', 'string'] }),
      equality_ids: { type: 'array', items: 'int' },
    });
    for (const [index, { bytes, content = 0, status = 1, region = null, equalityIds = [], path }] of files.entries()) {
      const file_path = path ?? `${TABLE_LOCATION}/data/${index}`;
      const data_file = {
        content,
        file_path,
        file_format: 'PARQUET',
        partition: { region },
        equality_ids: equalityIds,
      };
      entries[`data/${index}`] = bytes;
      entries[`metadata/m${index}`] = await buildAvroFile({ status: 'int', data_file: dataFile }, [
        { status, data_file },
      ]);
    }
    entries['metadata/list'] = await buildAvroFile(
      { manifest_path: 'string', sequence_number: 'long', partition_spec_id: 'int' },
      files.map(({ sequence = 1, region }, index) => ({
        manifest_path: `file:///where/it/was/metadata/m${index}`,
        sequence_number: sequence,
        partition_spec_id: region ? 1 : 0,
      })),
    );
    entries['metadata/v10.metadata.json'] = JSON.stringify({
      'format-version': 2,
      location: TABLE_LOCATION,
      'current-schema-id': 0,
      schemas: [{ 'schema-id': 0, fields }],
      'partition-specs': [
        { 'spec-id': 0, fields: [] },
        { 'spec-id': 1, fields: [{ 'source-id': 3, transform: 'identity' }] },
      ],
      'current-snapshot-id': 'NEW',
      snapshots: [
        { 'snapshot-id': 'OLD' },
        { 'snapshot-id': 'NEW', 'manifest-list': `${TABLE_LOCATION}/metadata/list` },
      ],
      ...metadata,
    })
      // These two snapshot ids round to the same double.
      .replaceAll('"OLD"', '9007199254740992')
      .replaceAll('"NEW"', '9007199254740993');
    return buildZip(entries);
  }

  it.concurrent('applies maxUnpackedBytes to gzipped metadata', async () => {
    const text =
      JSON.stringify({ 'format-version': 1, location: TABLE_LOCATION, schema: { fields } }) + ' '.repeat(100_000);
    const archive = buildZip({ 'metadata/v1.gz.metadata.json': gzipSync(text) });

    expect(await readTable('Iceberg', archive)).toEqual({ types: { id: 'long', name: 'string' }, rows: [] });
    expect(await getReadError('Iceberg', archive, { maxUnpackedBytes: 50_000 })).toMatch(/^LIMIT_EXCEEDED/);
  });

  it.concurrent('keeps the values of a renamed column, and reads NULL for a new column with the old name', async () => {
    const renamedFields = [
      fields[0],
      { id: 2, name: 'fullName', type: 'string' },
      { id: 4, name: 'name', type: 'string' },
    ];
    const schemas = [
      { 'schema-id': 0, fields },
      { 'schema-id': 1, fields: renamedFields },
    ];

    expect(
      await readTable(
        'Iceberg',
        buildIcebergTable([{ bytes: await buildPeopleFile("(1, 'Ann')") }], { schemas, 'current-schema-id': 1 }),
      ),
    ).toEqual({
      types: { id: 'long', fullName: 'string', name: 'string' },
      rows: ['1|Ann|NULL'],
    });
  });

  it.concurrent('applies each delete file only to earlier rows', async () => {
    const files = [
      { bytes: await buildPeopleFile("(1, 'a'), (2, 'b'), (3, NULL), (4, 'd')") },
      { bytes: await buildPeopleFile("(5, 'b')"), sequence: 2 },
      { bytes: await buildPeopleFile("(6, 'f')"), status: 2 },
      { bytes: await buildParquet(`SELECT '${TABLE_LOCATION}/data/0' AS file_path, 0 AS pos`), content: 1 },
      { bytes: await buildPeopleFile("(0, 'b'), (0, NULL)"), content: 2, sequence: 2, equalityIds: [2] },
    ];

    expect(await readRows('Iceberg', buildIcebergTable(files))).toEqual(['4|d', '5|b']);
  });

  it.concurrent('limits an equality delete to its partition, even after its column is dropped', async () => {
    const bytes = await buildPeopleFile("(1, 'a'), (2, 'b')");
    const equalityDelete = {
      bytes: await buildPeopleFile("(0, 'a')"),
      content: 2,
      sequence: 2,
      equalityIds: [2],
      region: 'north',
    };
    const schemas = [
      { 'schema-id': 1, fields },
      { 'schema-id': 0, fields: [fields[0], { id: 3, name: 'region', type: 'string' }] },
    ];

    expect(
      await readRows(
        'Iceberg',
        buildIcebergTable([{ bytes, region: 'north' }, { bytes, region: 'south' }, equalityDelete], { schemas }),
      ),
    ).toEqual(['2|north', '1|south', '2|south']);
  });

  it.concurrent('of version 1 may have files without field ids', async () => {
    const version1Metadata = {
      'format-version': 1,
      schemas: undefined,
      schema: { fields },
      snapshots: [{ 'snapshot-id': 'NEW', manifests: [`${TABLE_LOCATION}/metadata/m0`] }],
    };
    const properties = { 'schema.name-mapping.default': '[{"field-id":1,"names":["id"]}]' };
    const files = [{ bytes: await buildIdFile(7) }];

    expect(await readRows('Iceberg', buildIcebergTable(files, { ...version1Metadata, properties }))).toEqual([
      '7|NULL',
    ]);
    expect(await getReadError('Iceberg', buildIcebergTable(files, version1Metadata))).toMatch(
      /^UNSUPPORTED: .*neither field ids nor a name mapping/,
    );
  });

  it.concurrent('is rejected for format version 3 or a path outside its directory', async () => {
    const bytes = await buildPeopleFile("(1, 'a')");

    expect(await getReadError('Iceberg', buildIcebergTable([{ bytes }], { 'format-version': 3 }))).toMatch(
      /^UNSUPPORTED: .*version 3/,
    );
    expect(await getReadError('Iceberg', buildIcebergTable([{ bytes, path: `${TABLE_LOCATION}/../data/0` }]))).toMatch(
      /^PATH_OUTSIDE_ROOT/,
    );
  });
});
