<?php
// WooCommerce > Settings > Integration > Tiendas.

namespace Tiendas;

defined('ABSPATH') || exit;

class Settings extends \WC_Integration
{
    public function __construct()
    {
        $this->id = 'tiendas';
        $this->method_title = 'Tiendas';
        $this->form_fields = [
            'address' => [
                'title' => __('Connector address', 'tiendas'),
                'type' => 'url',
                'default' => 'http://127.0.0.1:8010',
                'description' => __('Where this server reaches the connector.', 'tiendas'),
            ],
            'key' => [
                'title' => __('Key', 'tiendas'),
                'type' => 'password',
                'custom_attributes' => ['autocomplete' => 'new-password'],
                'description' => __('The text of woocommerce.key, in the config folder.', 'tiendas'),
            ],
            'sell_blind' => [
                'title' => __('If the stores cannot be asked', 'tiendas'),
                'type' => 'checkbox',
                'label' => __('Take the order anyway, at the risk of selling what is gone', 'tiendas'),
            ],
        ];
        add_action('woocommerce_update_options_integration_tiendas', [$this, 'process_admin_options']);
    }

    public function admin_options()
    {
        parent::admin_options();
        if (setting('key')) {
            $answer = ask('changed', [], 3);
            printf('<p id="tiendas-state"><strong>%s</strong></p>', esc_html(is_wp_error($answer)
                ? __('The connector does not answer.', 'tiendas') . ' ' . $answer->get_error_message()
                : __('The connector answers.', 'tiendas')));
        }
    }
}

add_filter('woocommerce_integrations', fn ($all) => array_merge($all, [Settings::class]));
