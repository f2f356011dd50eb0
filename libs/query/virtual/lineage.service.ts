import { Injectable } from '@nestjs/common';
import type { Principal } from '#auth';
import { Catalog, createNotFoundError, getVisibleCatalog } from '#catalog';
import { findByName } from '#connector';
import { Settings } from '#runtime';
import { bindStatement, buildSelectAllSql } from '../binding.ts';
import { computeLineage } from '../core/lineage.ts';
import type { LineageDto, LineageEdgeDto, LineageNodeDto } from './virtual-tables.dto.ts';

/** Traces a table or a virtual table down to its sources. */
@Injectable()
export class LineageService {
  constructor(
    private readonly catalog: Catalog,
    private readonly settings: Settings,
  ) {}

  async getLineage(name: string, caller: Principal): Promise<LineageDto> {
    const snapshot = getVisibleCatalog(await this.catalog.refresh(), caller);
    const entries = [...snapshot.tables, ...snapshot.virtualTables];
    const subject = findByName(entries, name);
    if (!subject) throw createNotFoundError('table or virtual table', name, entries);

    const nodes = new Map<string, LineageNodeDto>();
    const edges: LineageEdgeDto[] = [];
    const addNode = (kind: LineageNodeDto['kind'], nodeName: string, addInputs: () => string[]): string => {
      const id = `${kind}:${nodeName}`;
      if (nodes.has(id)) return id;
      nodes.set(id, { id, kind, name: nodeName });
      for (const from of addInputs()) edges.push({ from, to: id });
      return id;
    };
    const addEntry = (entry: typeof subject): string =>
      'sql' in entry
        ? addNode('virtualTable', entry.name, () =>
            entry.uses.map((usedName) => addEntry(findByName(entries, usedName)!)),
          )
        : addNode('table', entry.name, () => [addNode('dataSource', entry.source.name, () => [])]);
    addEntry(subject);

    const query = bindStatement(buildSelectAllSql(subject.name), snapshot, this.settings);
    const columns = computeLineage(query).map(({ origins }, index) => ({
      name: query.columns[index]!.name,
      origins: origins.map(({ table, column }) => ({
        dataSourceName: snapshot.findTable(table)!.source.name,
        tableName: table,
        column,
      })),
    }));
    return { nodes: [...nodes.values()], edges, columns };
  }
}
