import { ApiExtraModels, ApiProperty, getSchemaPath, OmitType, refs } from '@nestjs/swagger';
import { IsOptional } from 'class-validator';
import { DiscoveryRequestDto, NewCapabilityDto, NewSourceDto } from '#catalog';
import type { TableKind } from '#connector';
import { Is, IsBoolean, IsNonBlank, IsOneOf, IsSingleLineString, IsText } from '#http/server';
import { isJsonObject, type Json } from '#json';
import { NewVirtualTableDto } from '#query';
import { DefinitionBodyDto, IsAnyJson } from '#saga';

/** In dependency order. */
export const RESOURCE_KINDS = ['DataSource', 'Capability', 'VirtualTable', 'Definition'] as const;
export type ResourceKind = (typeof RESOURCE_KINDS)[number];

@ApiExtraModels(DiscoveryRequestDto)
export class SourceResourceDto extends OmitType(NewSourceDto, ['connectionStringTemplate']) {
  @IsOneOf(['DataSource']) kind!: 'DataSource';
  /** A URL, or the `Host=…;Database=…` form. Required unless `file` is set. */
  @IsOptional() @IsNonBlank() connectionStringTemplate?: string;
  /** For a `File` source: the path of its data, relative to this document's file. */
  @IsOptional() @IsSingleLineString(1000) file?: string;
  /** The content of `file`. The CLI sets it. */
  @IsOptional() @IsText() contentBase64?: string;
  /** Registers the source's tables. */
  @IsOptional()
  @Is('true, false or an object', (value) => typeof value === 'boolean' || isJsonObject(value))
  @ApiProperty({ oneOf: [{ type: 'boolean' }, { $ref: getSchemaPath(DiscoveryRequestDto) }], required: false })
  discover?: boolean | DiscoveryRequestDto;
}

export class CapabilityResourceDto extends OmitType(NewCapabilityDto, ['kind']) {
  @IsOneOf(['Capability']) kind!: 'Capability';
  /** The `kind` of `POST /api/capabilities`. `Table` when omitted. */
  @IsOptional()
  @IsOneOf(['Table', 'StoredProcedure', 'SpRead', 'SpWrite'])
  capabilityKind?: TableKind | 'StoredProcedure';
}

export class VirtualTableResourceDto extends NewVirtualTableDto {
  @IsOneOf(['VirtualTable']) kind!: 'VirtualTable';
}

export class DefinitionResourceDto extends DefinitionBodyDto {
  @IsOneOf(['Definition']) kind!: 'Definition';
  @IsSingleLineString(100) name!: string;
}

export const RESOURCE_DTO_CLASSES = {
  DataSource: SourceResourceDto,
  Capability: CapabilityResourceDto,
  VirtualTable: VirtualTableResourceDto,
  Definition: DefinitionResourceDto,
} satisfies Record<ResourceKind, unknown>;

const RESOURCE_LIST_SCHEMA = { type: 'array', items: { oneOf: refs(...Object.values(RESOURCE_DTO_CLASSES)) } } as const;

@ApiExtraModels(...Object.values(RESOURCE_DTO_CLASSES))
export class ApplyRequestDto {
  /** In any order. Each replaces the stored resource of its kind and name, so an omitted field gets its default. */
  @ApiProperty(RESOURCE_LIST_SCHEMA) @Is('an array', Array.isArray) resources!: object[];
  /** Makes every check and reports the changes, but stores nothing. */
  @IsOptional() @IsBoolean() dryRun?: boolean;
  /** Also deletes the resources of `set` that are not in `resources`. */
  @IsOptional() @IsBoolean() prune?: boolean;
  /** The name of the set that the resources join. `default` when omitted. */
  @IsOptional() @IsSingleLineString(100) set?: string;
}

export class FieldDifferenceDto {
  /** A JSON Pointer into the resource. */
  pointer!: string;
  /** Absent for a field that is added. Secrets are masked, so it can equal `after`. */
  @IsOptional() @IsAnyJson() before?: Json;
  /** Absent for a field that is removed. */
  @IsOptional() @IsAnyJson() after?: Json;
}

export class ResourceChangeDto {
  @ApiProperty({ enum: RESOURCE_KINDS }) kind!: ResourceKind;
  name!: string;
  @ApiProperty({ enum: ['create', 'update', 'delete'] }) action!: 'create' | 'update' | 'delete';
  /** Empty for `delete`. */
  differences!: FieldDifferenceDto[];
}

export class ApplyResultDto {
  changes!: ResourceChangeDto[];
  /** Counts the resources, including discovered tables, that already were as requested. */
  unchangedCount!: number;
}

export class ResourceListDto {
  /** Secrets are masked. */
  @ApiProperty(RESOURCE_LIST_SCHEMA) resources!: object[];
}
