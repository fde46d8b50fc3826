//! The tables as Diesel sees them. A test compares this file with the migrations.
//!
//! It differs from `diesel print-schema` in three ways: primary keys are not nullable, integers have
//! the width or meaning that we use, and `ts_reports`, too wide for one table, is declared in two parts.

diesel::table! {
    activity_tombstones (audit_content_hash) {
        audit_content_hash -> Text,
        deleted_by_id -> Nullable<Text>,
        reason -> Nullable<Text>,
        ts -> Text,
    }
}

diesel::table! {
    announcements (id) {
        id -> BigInt,
        title -> Text,
        body -> Nullable<Text>,
        author_hf_user_id -> Text,
        author_login -> Nullable<Text>,
        created_at -> Text,
        revoked_at -> Nullable<Text>,
    }
}

diesel::table! {
    api_tokens (id) {
        id -> Text,
        hf_user_id -> Text,
        name -> Text,
        scope -> Text,
        secret_hash -> Text,
        created_at -> Text,
        expires_at -> Nullable<Text>,
        revoked_at -> Nullable<Text>,
    }
}

diesel::table! {
    catalog_aliases (id) {
        id -> BigInt,
        kind -> Text,
        old -> Text,
        new -> Text,
        ts -> Text,
    }
}

diesel::table! {
    catalog_meta (id) {
        id -> BigInt,
        schema_version -> Integer,
        generated_at -> Nullable<Text>,
        derived -> Text,
    }
}

diesel::table! {
    channels (slug) {
        slug -> Text,
        short -> Text,
        name -> Text,
        host_patterns -> Text,
        gh_release_eligible -> Bool,
    }
}

diesel::table! {
    claims (id) {
        id -> BigInt,
        slug -> Text,
        assignee_id -> Text,
        assignee_login_snapshot -> Nullable<Text>,
        claimed_at -> Text,
        released_at -> Nullable<Text>,
        marked_ready_at -> Nullable<Text>,
        close_reason -> Nullable<Text>,
        opened_by_transition_id -> Nullable<Text>,
        closed_by_transition_id -> Nullable<Text>,
        mark_ready_checklist -> Nullable<Text>,
        mark_ready_comment_checks -> Nullable<Text>,
        mark_ready_comment_issues -> Nullable<Text>,
        mark_ready_bypass_used -> Nullable<Bool>,
    }
}

diesel::table! {
    db_meta (key) {
        key -> Text,
        value -> Text,
    }
}

diesel::table! {
    deliveries (slug) {
        slug -> Text,
        reciter_id -> Text,
        riwayah -> Text,
        style -> Text,
        source -> Text,
        channel -> Text,
        recording_context -> Nullable<Text>,
        recording_year -> Nullable<Integer>,
        variant_label -> Nullable<Text>,
        audio_category -> Text,
        chapter_count -> Integer,
        codec -> Text,
        container -> Text,
        sample_rate_hz -> Nullable<Integer>,
        channels -> Nullable<Integer>,
        bitrate_mode -> Text,
        bitrate_kbps_nominal -> Nullable<Integer>,
        total_duration_sec -> Nullable<Integer>,
        added_at -> Text,
        added_by_hf_id -> Text,
        source_url -> Nullable<Text>,
    }
}

diesel::table! {
    delivery_states (slug) {
        slug -> Text,
        state -> Text,
        state_since -> Text,
        visibility -> Text,
        visibility_reason -> Nullable<Text>,
        last_save_at -> Nullable<Text>,
        created_by_transition_id -> Nullable<Text>,
        timestamps_job_ids -> Text,
        revision_in_progress -> Nullable<Text>,
        last_job_finished_at -> Nullable<Text>,
    }
}

diesel::table! {
    gh_release_recitations (release_id, slug) {
        release_id -> BigInt,
        slug -> Text,
        catalog_snapshot -> Text,
        zip_sha256 -> Text,
        zip_bytes -> BigInt,
        coverage_ayahs -> Integer,
        content_hash -> Nullable<Text>,
        ts_version -> Text,
        change_kind -> Text,
        stale_since -> Nullable<Text>,
        stale_reason -> Nullable<Text>,
    }
}

diesel::table! {
    gh_releases (id) {
        id -> BigInt,
        version -> Text,
        produced_at -> Text,
        produced_by -> Text,
        produced_by_job_id -> Nullable<Text>,
        launched_by -> Nullable<Text>,
        external_uri -> Nullable<Text>,
        superseded_at -> Nullable<Text>,
        source_catalog_rev -> Nullable<Text>,
        operator_note -> Nullable<Text>,
        validation_summary -> Nullable<Text>,
    }
}

diesel::table! {
    guide_views (view_key, hf_user_id) {
        view_key -> Text,
        hf_user_id -> Text,
        viewed_at -> Text,
    }
}

diesel::table! {
    idempotency_keys (caller, key, field) {
        caller -> Text,
        key -> Text,
        field -> Text,
        request_hash -> Text,
        expires_at -> BigInt,
    }
}

diesel::table! {
    media_artifacts (id) {
        id -> Text,
        run_id -> Text,
        kind -> Text,
        path -> Text,
        meta -> Text,
        reclaimed_at -> Nullable<Text>,
        reclaimed_bytes -> Nullable<BigInt>,
    }
}

diesel::table! {
    media_folders (id) {
        id -> Text,
        path -> Text,
        project_id -> Nullable<Text>,
        domain_pack -> Nullable<Text>,
        watch -> Bool,
        auto_run -> Bool,
    }
}

diesel::table! {
    media_items (id) {
        id -> Text,
        source_path -> Text,
        current_path -> Nullable<Text>,
        media_folder_id -> Nullable<Text>,
        membership -> Text,
        sha256 -> Nullable<Text>,
        integrity -> Text,
        source_url -> Nullable<Text>,
        submission_id -> Nullable<Text>,
        size_bytes -> Nullable<BigInt>,
        duration_seconds -> Nullable<Double>,
        delivery_slug -> Nullable<Text>,
        chapter -> Nullable<Integer>,
        created_at -> Text,
        trashed_at -> Nullable<Text>,
        purged_at -> Nullable<Text>,
        verse -> Nullable<Integer>,
        file_changed_at -> Nullable<Text>,
        retired_at -> Nullable<Text>,
        in_bucket -> Bool,
        kept_sidecar -> Nullable<Binary>,
    }
}

diesel::table! {
    media_objects (key) {
        key -> Text,
        sha256 -> Text,
        size_bytes -> BigInt,
        state -> Text,
        unused_since -> Nullable<Text>,
    }
}

diesel::table! {
    media_operation_files (operation_id, file_path) {
        operation_id -> Text,
        file_path -> Text,
        file_kind -> Text,
        status -> Text,
        error_detail -> Nullable<Text>,
    }
}

diesel::table! {
    media_operations (id) {
        id -> Text,
        media_id -> Text,
        operation_type -> Text,
        state -> Text,
        resume_state -> Nullable<Text>,
        origin_path -> Text,
        destination_path -> Nullable<Text>,
        origin_digest -> Nullable<Text>,
        rehome -> Bool,
        error_code -> Nullable<Text>,
        error_message -> Nullable<Text>,
        attempt_count -> Integer,
        next_attempt_at -> Nullable<Text>,
        claimed_by -> Nullable<Text>,
        restores_operation_id -> Nullable<Text>,
        created_at -> Text,
    }
}

diesel::table! {
    media_projects (id) {
        id -> Text,
        name -> Text,
        description -> Nullable<Text>,
        vocabulary -> Nullable<Text>,
        corrections -> Nullable<Text>,
    }
}

diesel::table! {
    media_result_parts (run_id, number) {
        run_id -> Text,
        number -> Integer,
        segments -> Text,
        size_bytes -> BigInt,
    }
}

diesel::table! {
    media_results (run_id) {
        run_id -> Text,
        worker_name -> Text,
        worker_version -> Text,
        corrector_version -> Integer,
        segments -> Text,
        digest -> Text,
        created_at -> Text,
    }
}

diesel::table! {
    media_runs (id) {
        seq -> BigInt,
        id -> Text,
        media_item_id -> Text,
        status -> Text,
        domain_pack -> Nullable<Text>,
        provenance -> Nullable<Text>,
        sidecar -> Nullable<Text>,
        operator_notes -> Nullable<Text>,
        max_speakers -> Nullable<Integer>,
        num_speakers -> Nullable<Integer>,
        rerun_of -> Nullable<Text>,
        attempts -> Integer,
        lease_hash -> Nullable<Text>,
        lease_expires_at -> Nullable<Text>,
        input_sha256 -> Nullable<Text>,
        duration_seconds -> Nullable<Double>,
        error_code -> Nullable<Text>,
        error_message -> Nullable<Text>,
        created_at -> Text,
        updated_at -> Text,
        warnings -> Text,
        is_wanted -> Bool,
    }
}

diesel::table! {
    media_settings (id) {
        id -> Integer,
        library_id -> Nullable<Text>,
        vocabulary -> Text,
        corrections -> Text,
        watch -> Bool,
        root_is_local -> Nullable<Bool>,
    }
}

diesel::joinable!(media_artifacts -> media_runs (run_id));
diesel::joinable!(media_operations -> media_items (media_id));
diesel::joinable!(media_runs -> media_items (media_item_id));

diesel::allow_tables_to_appear_in_same_query!(
    media_artifacts,
    media_items,
    media_objects,
    media_operations,
    media_runs
);

diesel::table! {
    notifications (id) {
        id -> BigInt,
        hf_user_id -> Text,
        event -> Text,
        slug -> Nullable<Text>,
        title -> Text,
        body -> Nullable<Text>,
        payload -> Nullable<Text>,
        source_key -> Text,
        created_at -> Text,
        seen_at -> Nullable<Text>,
        dismissed_at -> Nullable<Text>,
    }
}

diesel::table! {
    outdated_jobs (slug, job_id) {
        slug -> Text,
        job_id -> Text,
    }
}

diesel::table! {
    owners_only_channels (slug) {
        slug -> Text,
    }
}

diesel::table! {
    per_recitation_releases (id) {
        id -> BigInt,
        track -> Text,
        slug -> Text,
        version -> Text,
        produced_at -> Text,
        produced_by -> Text,
        produced_by_job_id -> Nullable<Text>,
        launched_by -> Nullable<Text>,
        external_uri -> Nullable<Text>,
        superseded_at -> Nullable<Text>,
        stale_since -> Nullable<Text>,
        source_catalog_rev -> Nullable<Text>,
        validation_summary -> Nullable<Text>,
        stale_reason -> Nullable<Text>,
        affected_chapters -> Nullable<Text>,
        prior_ts_version -> Nullable<Text>,
    }
}

diesel::table! {
    permission_overrides (capability_id, tier) {
        capability_id -> Text,
        tier -> Text,
        allowed -> Bool,
        set_by -> Text,
        set_at -> Text,
    }
}

diesel::allow_tables_to_appear_in_same_query!(channels, owners_only_channels);

diesel::table! {
    reciters (reciter_id) {
        reciter_id -> Text,
        name_en -> Text,
        name_ar -> Nullable<Text>,
        country -> Nullable<Text>,
        notes -> Nullable<Text>,
    }
}

diesel::table! {
    recording_contexts (slug) {
        slug -> Text,
        name -> Text,
    }
}

diesel::table! {
    request_views (request_id, hf_user_id) {
        request_id -> Text,
        hf_user_id -> Text,
        viewed_at -> Text,
    }
}

diesel::table! {
    requests (id) {
        id -> Text,
        kind -> Text,
        slug -> Nullable<Text>,
        requester_id -> Text,
        submitted_at -> Text,
        status -> Text,
        resolved_at -> Nullable<Text>,
        resolved_by_id -> Nullable<Text>,
        resolution_reason -> Nullable<Text>,
        auto_claim -> Bool,
        comments -> Nullable<Text>,
        payload -> Text,
        opened_by_transition_id -> Nullable<Text>,
        closed_by_transition_id -> Nullable<Text>,
    }
}

diesel::table! {
    review_settings (id) {
        id -> Integer,
        requires_vouched_checklist -> Bool,
    }
}

diesel::table! {
    review_views (slug, hf_user_id) {
        slug -> Text,
        hf_user_id -> Text,
        viewed_at -> Text,
    }
}

diesel::table! {
    riwayahs (slug) {
        slug -> Text,
        short -> Text,
        name -> Text,
    }
}

diesel::table! {
    role_assignments (id) {
        id -> BigInt,
        hf_user_id -> Text,
        role -> Text,
        granted_at -> Text,
        granted_by -> Nullable<Text>,
        revoked_at -> Nullable<Text>,
        revoked_by -> Nullable<Text>,
        reason -> Nullable<Text>,
    }
}

diesel::table! {
    session_epochs (hf_user_id) {
        hf_user_id -> Text,
        epoch -> Text,
    }
}

diesel::table! {
    sources (slug) {
        slug -> Text,
        name -> Text,
        url -> Nullable<Text>,
        audio_categories -> Text,
    }
}

diesel::table! {
    styles (slug) {
        slug -> Text,
        short -> Text,
        name -> Text,
    }
}

diesel::table! {
    transitions (seq) {
        seq -> BigInt,
        id -> Text,
        ts -> Text,
        slug -> Nullable<Text>,
        event -> Text,
        from_state -> Nullable<Text>,
        to_state -> Nullable<Text>,
        actor_id -> Nullable<Text>,
        actor_login_snapshot -> Nullable<Text>,
        actor_role_snapshot -> Nullable<Text>,
        reason -> Nullable<Text>,
        result -> Text,
        payload -> Text,
        content_hash -> Nullable<Text>,
    }
}

diesel::table! {
    ts_reports (id) {
        id -> BigInt,
        slug -> Text,
        verse_key -> Text,
        chapter -> Integer,
        category -> Text,
        subtype -> Nullable<Text>,
        target_kind -> Text,
        target_key -> Text,
        hf_user_id -> Nullable<Text>,
        anon_token -> Nullable<Text>,
        login_at_time -> Nullable<Text>,
        role_at_time -> Nullable<Text>,
        comment -> Nullable<Text>,
        status -> Text,
        resolved_by_hf_user_id -> Nullable<Text>,
        resolved_by_login -> Nullable<Text>,
        resolver_comment -> Nullable<Text>,
        resolved_at -> Nullable<Text>,
        stale -> Bool,
        stale_at -> Nullable<Text>,
        created_at -> Text,
        updated_at -> Text,
    }
}

diesel::table! {
    #[sql_name = "ts_reports"]
    ts_report_targets (id) {
        id -> BigInt,
        word_index -> Nullable<Integer>,
        source_letter_index -> Nullable<Integer>,
        cell_index -> Nullable<Integer>,
        phoneme_flat_index -> Nullable<Integer>,
        share_group -> Nullable<Integer>,
        snap_chars -> Nullable<Text>,
        snap_role -> Nullable<Text>,
        snap_status -> Nullable<Text>,
        snap_tag -> Nullable<Text>,
        snap_secondary_tags -> Nullable<Text>,
        snap_phoneme_rule_tags -> Nullable<Text>,
        snap_phones -> Nullable<Text>,
        snap_share_group -> Nullable<Integer>,
        snap_word_text -> Nullable<Text>,
        snap_verse_text -> Nullable<Text>,
        snap_schema_version -> Nullable<Integer>,
    }
}

diesel::table! {
    ts_verse_flags (id) {
        id -> BigInt,
        slug -> Text,
        verse_key -> Text,
        hf_user_id -> Nullable<Text>,
        anon_token -> Nullable<Text>,
        login_at_time -> Nullable<Text>,
        role_at_time -> Nullable<Text>,
        comment -> Nullable<Text>,
        created_at -> Text,
        updated_at -> Text,
    }
}

diesel::table! {
    users (hf_user_id) {
        hf_user_id -> Text,
        login_cache -> Nullable<Text>,
        first_seen -> Nullable<Text>,
        last_seen -> Nullable<Text>,
        last_login_at -> Nullable<Text>,
        last_entry_at -> Nullable<Text>,
    }
}

diesel::joinable!(api_tokens -> users (hf_user_id));
diesel::joinable!(claims -> deliveries (slug));
diesel::joinable!(deliveries -> reciters (reciter_id));
diesel::joinable!(delivery_states -> deliveries (slug));
diesel::joinable!(requests -> deliveries (slug));
diesel::joinable!(transitions -> deliveries (slug));

diesel::allow_tables_to_appear_in_same_query!(
    activity_tombstones,
    api_tokens,
    claims,
    deliveries,
    delivery_states,
    reciters,
    requests,
    role_assignments,
    transitions,
    ts_reports,
    users,
);
