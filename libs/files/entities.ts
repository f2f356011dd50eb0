import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { FileFormat } from '#storage/upload-paths';

@Entity('kiwi_files')
export class FileEntity {
  @PrimaryColumn('uuid') id!: string;
  @Column('text') team!: string;
  @Column('text', { name: 'original_name' }) originalName!: string;
  @Column('bigint', { name: 'size_bytes', transformer: { from: Number, to: (size: number) => size } })
  sizeBytes!: number;
  @Column('text') format!: FileFormat;
  @Column('timestamptz', { name: 'uploaded_at' }) uploadedAt!: Date;
}

/** The upload that a `File` source reads. */
@Entity('kiwi_file_uses')
export class FileUseEntity {
  @PrimaryColumn('text', { name: 'data_source_name' }) dataSourceName!: string;
  @Column('uuid', { name: 'file_id' }) fileId!: string;
}

@Entity('kiwi_storages')
export class StorageEntity {
  @PrimaryColumn('text') id!: string;
  /** A directory path. An S3 URL may contain credentials, so it is encrypted in `encryptedLocation` instead. */
  @Column('text', { nullable: true }) location!: string | null;
  @Column('text', { name: 'sealed_location', nullable: true }) encryptedLocation!: string | null;
  @Column('json') areas!: { id: string; path: string }[];
}
