import { CloudUpload, X } from 'lucide-react';
import { type DragEvent, type ReactNode, useState } from 'react';
import type { StoredFile } from '#client';
import { formatBytes } from '#client/formatting';
import { navigate, buildUrl } from '../shell/router.ts';
import { IconButton } from '../ui/button.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { Select } from '../ui/fields.tsx';
import { type Upload, uploadAndRegister, useUploads } from './uploads.ts';
import './files.css';

const FORMAT_OPTIONS: [string, string][] = [
  ['', 'Format by extension'],
  ['Csv', 'CSV'],
  ['Tsv', 'TSV'],
  ['Json', 'JSON'],
  ['Parquet', 'Parquet'],
  ['Excel', 'Excel'],
  ['Avro', 'Avro'],
  ['Delta', 'Delta table, zipped'],
  ['Iceberg', 'Iceberg table, zipped'],
];

export function DropZone(): ReactNode {
  const uploads = useUploads();
  const [format, setFormat] = useState('');
  const [isDraggingOver, setDraggingOver] = useState(false);
  const uploadFiles = async (files: File[]): Promise<void> => {
    const storedFiles = await Promise.all(
      files.map((file) => uploadAndRegister(file, (format || undefined) as StoredFile['format'])),
    );
    const [firstFile] = storedFiles;
    if (firstFile && storedFiles.length === 1 && location.pathname === '/files')
      navigate(buildUrl('files', firstFile.fileId));
  };
  const onDrag = (event: DragEvent): void => {
    event.preventDefault();
    setDraggingOver(event.type === 'dragover');
    if (event.type === 'drop') void uploadFiles([...event.dataTransfer.files]);
  };
  return (
    <>
      <div
        className="drop-zone empty"
        data-over={isDraggingOver}
        onDragOver={onDrag}
        onDragLeave={onDrag}
        onDrop={onDrag}
      >
        <CloudUpload />
        <strong>Drop files here</strong>
        <p>CSV, TSV, JSON, Excel, Parquet, Avro, Delta or Iceberg. Each becomes a table that you can query and join.</p>
        <div className="row">
          <label className="button primary">
            Choose files
            <input
              type="file"
              className="visually-hidden"
              multiple
              onChange={({ target }) => {
                void uploadFiles([...target.files!]);
                target.value = '';
              }}
            />
          </label>
          <Select label="Format" value={format} onChange={setFormat} options={FORMAT_OPTIONS} />
        </div>
      </div>
      {uploads.map((activeUpload) => (
        <UploadProgress key={activeUpload.id} upload={activeUpload} />
      ))}
    </>
  );
}

function UploadProgress({
  upload: { name, sizeBytes, sentBytes, file, error, dismiss },
}: {
  upload: Upload;
}): ReactNode {
  return (
    <div className="card stack tight padded">
      <div className="row">
        <strong className="truncate">{name}</strong>
        <span className="muted align-end">
          {file ? 'Reading the file…' : `${formatBytes(sentBytes)} of ${formatBytes(sizeBytes)}`}
        </span>
        {!file && <IconButton label={error ? 'Dismiss' : `Stop uploading ${name}`} icon={X} onClick={dismiss} />}
      </div>
      {error ? (
        <ErrorAlert error={error} />
      ) : (
        <progress aria-label={`Upload of ${name}`} max={sizeBytes} value={file ? undefined : sentBytes} />
      )}
    </div>
  );
}
